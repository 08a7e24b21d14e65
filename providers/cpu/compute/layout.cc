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
  const Dims swap = {0, 2, 1};
  Transpose(context, Dims{from.batch, from.channels, ElementCount(from.space)}, swap, sizeof(float),
            input.data(), staged_input);
  compute(staged_input, staged_output);
  Transpose(context, Dims{to.batch, ElementCount(to.space), to.channels}, swap, sizeof(float),
            staged_output, output);
}

}  // namespace tenon::cpu
