// GatherBlockQuantized, which dequantizes only the rows that it gathers.

#include "providers/cpu/compute/around_axis.h"
#include "providers/cpu/compute/formats.h"
#include "providers/cpu/compute/indices.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void Gather(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const TensorView data = context.input(0);
  const TensorView scales = context.input(2);
  const TensorView zeros = context.input(3);
  const TensorView output = context.output(0);
  // Elements that share a uint8 lie as those of the narrower types do.
  const bool is_bytes = data.type() == kUint8;
  const int64_t bits = is_bytes ? attributes.Int("bits", 4) : 4;
  const ElementType type = !is_bytes   ? data.type()
                           : bits == 8 ? kUint8
                           : bits == 4 ? kUint4
                                       : kUint2;
  Require(bits == static_cast<int64_t>(Bits(type)), "bits is 2, 4 or 8, not ", bits);
  const int64_t in_a_byte = is_bytes ? 8 / bits : 1;
  Dims shape = data.shape();
  shape.back() *= in_a_byte;

  const AroundAxis gathered(shape, ResolveAxis(attributes.Int("gather_axis", 0), shape.size()));
  const AroundAxis blocked(shape, ResolveAxis(attributes.Int("quantize_axis", 1), shape.size()));
  const int64_t block = attributes.Int("block_size", 128);
  const int64_t scale_row = scales.shape().back();
  const std::span<const int64_t> indices = ResolveIndices(context, gathered.size);
  ParallelItems(
      context, gathered.outer * std::ssize(indices), 32 * gathered.inner, [&](int64_t row) {
        const int64_t first =
            (row / std::ssize(indices) * gathered.size + indices[row % indices.size()]) *
            gathered.inner;
        for (int64_t i = 0; i < gathered.inner; ++i) {
          const int64_t line = (first + i) / blocked.inner;
          const int64_t own =
              (line / blocked.size * CeilDiv(blocked.size, block) + line % blocked.size / block) *
                  blocked.inner +
              (first + i) % blocked.inner;
          const int64_t own_zero =
              own / scale_row * CeilDiv(scale_row, in_a_byte) * in_a_byte + own % scale_row;
          const double zero = zeros      ? LoadNumber(type, zeros.data(), own_zero)
                              : is_bytes ? 1 << (bits - 1)
                                         : 0;
          StoreNumber(output.type(), output.data(), row * gathered.inner + i,
                      (LoadNumber(type, data.data(), first + i) - zero) * LoadNumber(scales, own));
        }
      });
}

}  // namespace

Kernel MakeGatherBlockQuantized(PrepareContext& /*context*/) { return {Gather}; }

}  // namespace tenon::cpu
