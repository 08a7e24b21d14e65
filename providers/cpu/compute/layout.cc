#include "providers/cpu/compute/layout.h"

#include "providers/cpu/compute/strided.h"

namespace tenon::cpu {

void InChannelsLast(const KernelContext& context, Shape output_shape, float* output,
                    absl::FunctionRef<void(const float*, float*)> compute) {
  const std::span<const float> input = context.Input<float>(0);
  const Image from(context);
  if (from.channels_last) return compute(input.data(), output);
  const Image to(output_shape, /*channels_last=*/false);
  auto* staged_input = context.Scratch<float>(std::ssize(input));
  auto* staged_output = context.Scratch<float>(ElementCount(output_shape));
  TransposeMatrices(context, from.batch, from.channels, ElementCount(from.space), input.data(),
                    staged_input);
  compute(staged_input, staged_output);
  TransposeMatrices(context, to.batch, ElementCount(to.space), to.channels, staged_output, output);
}

}  // namespace tenon::cpu
