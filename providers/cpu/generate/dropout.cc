// Dropout, which changes its input only in training mode.

#include <algorithm>
#include <random>

#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Draws a number in [0, 1) from 53 random bits. Unlike the standard library's distributions, this
// is the same on every platform. A seed therefore always gives the same mask, which is also the
// mask of ONNX's reference implementation.
double UniformDouble(std::mt19937& generator) {
  const uint64_t high = generator() >> 5;
  return static_cast<double>(high << 26 | generator() >> 6) * 0x1p-53;
}

double Ratio(const KernelContext& context) {
  if (!context.input(2) || !context.Input<bool>(2)[0]) return 0;
  double ratio = 0.5;
  if (const TensorView given = context.input(1)) {
    Dispatch<kFloats>(given.type(), [&]<class T> { ratio = given.As<const T>()[0]; });
  }
  Require(ratio >= 0 && ratio < 1, "the ratio must be at least 0 and less than 1");
  return ratio;
}

template <class T>
void Dropout(const KernelContext& context) {
  const std::span<const T> input = context.Input<T>(0);
  const std::span<T> output = context.Output<T>(0);
  const std::span<bool> mask = context.Output<bool>(1);
  const double ratio = Ratio(context);
  if (ratio == 0) {
    std::ranges::copy(input, output.begin());
    std::ranges::fill(mask, true);
    return;
  }
  const Attributes attributes = context.attributes();
  std::mt19937 generator(attributes.Find("seed") ? static_cast<uint32_t>(attributes.Int("seed"))
                                                 : std::random_device()());
  for (size_t i = 0; i < input.size(); ++i) {
    const bool kept = UniformDouble(generator) >= ratio;
    output[i] = kept ? static_cast<T>(input[i] / (1 - ratio)) : 0;
    if (!mask.empty()) mask[i] = kept;
  }
}

}  // namespace

Kernel MakeDropout(PrepareContext& context) {
  return KernelByType<kOnnxDropoutTypes>(context, []<class T> { return Dropout<T>; });
}

}  // namespace tenon::cpu
