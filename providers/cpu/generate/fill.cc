// ConstantOfShape and Range, which fill a tensor from a few scalars.

#include "providers/cpu/common/strided.h"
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

template <class T>
void Range(const KernelContext& context) {
  const T start = context.Input<T>(0)[0];
  const T delta = context.Input<T>(2)[0];
  const std::span<T> output = context.Output<T>(0);
  for (size_t i = 0; i < output.size(); ++i) {
    output[i] = static_cast<T>(start + static_cast<T>(i) * delta);
  }
}

}  // namespace

Kernel MakeConstantOfShape(PrepareContext& /*context*/) { return {ConstantOfShape}; }

Kernel MakeRange(PrepareContext& context) {
  return KernelByType<kOnnxRangeTypes>(context, []<class T> { return Range<T>; });
}

}  // namespace tenon::cpu
