// ConstantOfShape, EyeLike and Range, which fill a tensor from a few scalars.

#include <algorithm>
#include <array>
#include <type_traits>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void ConstantOfShape(const KernelContext& context) {
  constexpr float kDefault = 0;
  const TensorView value = context.attributes().Find("value");
  const TensorView output = context.output(0);
  const size_t size = SizeOf(output.type());
  if (size == 0) {
    // A fill with elements of 2, 4 or 6 bits repeats every three bytes, since those sizes divide
    // 24.
    const size_t bits = Bits(output.type());
    const unsigned mask = (1U << bits) - 1;
    const unsigned pattern =
        (*static_cast<const uint8_t*>(value.data()) & mask) * (0xffffff / mask);
    const std::span bytes(static_cast<uint8_t*>(output.data()), output.bytes());
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(pattern >> i % 3 * 8);
    bytes.back() &= 0xff >> (8 * bytes.size() - output.count() * bits);
    return;
  }
  CopyStrided(context, Dims{output.count()}, {output.data(), size, {1}},
              {value ? value.data() : &kDefault, size, {0}});
}

void EyeLike(const KernelContext& context) {
  const TensorView output = context.output(0);
  const int64_t rows = output.shape()[0];
  const int64_t columns = output.shape()[1];
  const int64_t k = std::clamp(context.attributes().Int("k"), -rows, columns);
  const size_t size = SizeOf(output.type());
  if (size == 0) Fail(TENON_UNSUPPORTED, "no kernel for ", output.type());
  std::array<uint64_t, 2> value = {};
  const Strided source = {value.data(), size, {0}};
  StoreNumber(output.type(), value.data(), 0, 0);
  CopyStrided(context, Dims{output.count()}, {output.data(), size, {1}}, source);
  StoreNumber(output.type(), value.data(), 0, 1);
  const Strided diagonal = {output.data(), size, {columns + 1}};
  const int64_t length = k < 0 ? std::min(rows + k, columns) : std::min(rows, columns - k);
  CopyStrided(context, Dims{length}, diagonal.Advanced(k < 0 ? -k * columns : k), source);
}

// Every instruction set converts vectors of 32-bit counters, so the loop has those. A double holds
// the position exactly.
template <class T>
void FillRange(T start, T delta, int64_t first, int32_t count, T* output) {
  using Position = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  for (int32_t i = 0; i < count; ++i) {
    output[i] = static_cast<T>(start + static_cast<T>(static_cast<Position>(first) + i) * delta);
  }
}

template <class T>
void Range(const KernelContext& context) {
  constexpr int64_t kBlock = 4096;
  const std::span<T> output = context.Output<T>(0);
  const T start = context.Input<T>(0)[0];
  const T delta = context.Input<T>(2)[0];
  // Floats stay with the baseline, so that no fused multiply-add changes their rounding.
  auto* fill = FillRange<T>;
  if constexpr (std::is_integral_v<T>) fill = Vectorized<FillRange<T>>(IsaOf(context));
  ParallelItems(context, CeilDiv(std::ssize(output), kBlock), kBlock, [&](int64_t block) {
    const int64_t first = block * kBlock;
    const auto count = static_cast<int32_t>(std::min(kBlock, std::ssize(output) - first));
    fill(start, delta, first, count, &output[first]);
  });
}

}  // namespace

Kernel MakeConstantOfShape(PrepareContext& /*context*/) { return {ConstantOfShape}; }

Kernel MakeEyeLike(PrepareContext& /*context*/) { return {EyeLike}; }

Kernel MakeRange(PrepareContext& context) {
  return KernelByType<kOnnxRangeTypes>(context, []<class T> { return Range<T>; });
}

}  // namespace tenon::cpu
