// GatherBlockQuantized, which dequantizes only the rows that it gathers.

#include <algorithm>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/quantized_tensor.h"

namespace tenon::cpu {
namespace {

QuantizedTensor TableOf(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const TensorView data = context.input(0);
  const TensorView zeros = context.input(3);
  QuantizedTensor table = {
      .values = Numbers::Of(data),
      .shape = data.shape(),
      .axis = ResolveAxis(attributes.Int("quantize_axis"), data.rank()),
      .block = attributes.Int("block_size"),
      .scales = Numbers::Of(context.input(2)),
      .scale_strides = BroadcastStrides(context.input(2).shape(), data.rank())};
  if (data.type() == kUint8) {
    // Several elements packed into a uint8 have the same layout as uint4 or uint2.
    const int64_t bits = attributes.Int("bits");
    table.values.type = bits == 8 ? kUint8 : bits == 4 ? kUint4 : kUint2;
    Require(bits == static_cast<int64_t>(Bits(table.values.type)), "bits is 2, 4 or 8, not ", bits);
    table.shape.back() *= 8 / bits;
    table.default_zero = static_cast<float>(1 << (bits - 1));
  }
  if (table.block == 0) table.block = table.shape[table.axis];
  if (zeros) table.zeros = {table.values.type, zeros.data()};
  // Each row of packed zero points starts at a whole byte.
  Dims zero_shape = zeros ? zeros.shape() : context.input(2).shape();
  zero_shape.back() *= static_cast<int64_t>(Bits(data.type()) / Bits(table.values.type));
  table.zero_strides = Strides(zero_shape);
  return table;
}

// Unlike in the standard Gather, an index that is out of range gives zeros.
void Gather(const KernelContext& context) {
  const QuantizedTensor table = TableOf(context);
  const TensorView output = context.output(0);
  const int64_t axis = context.attributes().Int("gather_axis");
  const AroundAxis around(table.shape, ResolveAxis(axis, table.shape.size()));
  const int64_t count = context.input(1).count();
  const bool is_narrow = output.type() != kFloat32;
  float* floats = is_narrow ? context.Scratch<float>(output.count()) : output.As<float>().data();
  ParallelItems(context, around.outer * count, 4 * around.inner, [&](int64_t row) {
    const double given = LoadNumber(context.input(1), row % count);
    const auto size = static_cast<double>(around.size);
    const int64_t first = row * around.inner;
    if (given < -size || given >= size) {
      std::fill_n(floats + first, around.inner, 0.0F);
    } else {
      const auto index = static_cast<int64_t>(given < 0 ? given + size : given);
      table.Read((row / count * around.size + index) * around.inner, around.inner, floats + first);
    }
    for (int64_t i = first; is_narrow && i < first + around.inner; ++i) {
      StoreNumber(output.type(), output.data(), i, floats[i]);
    }
  });
}

}  // namespace

Kernel MakeGatherBlockQuantized(PrepareContext& /*context*/) { return {Gather}; }

}  // namespace tenon::cpu
