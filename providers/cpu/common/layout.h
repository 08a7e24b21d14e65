// Lets code that wants channels last serve a node in either layout.

#pragma once

#include "providers/cpu/common/strided.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Calls `compute(input, output)` on the elements of the node's first input and on `output`, which
// has this shape. If the node has its channels first, both go through scratch.
template <class Input, class Output, class Compute>
void InChannelsLast(const KernelContext& context, const Input* input, Shape output_shape,
                    Output* output, const Compute& compute) {
  const Image from(context);
  if (from.channels_last) return compute(input, output);
  const Image to(output_shape, /*channels_last=*/false);
  auto* staged_input = context.Scratch<Input>(context.input(0).count());
  auto* staged_output = context.Scratch<Output>(ElementCount(output_shape));
  TransposeMatrices(context, from.batch, from.channels, ElementCount(from.space), input,
                    staged_input);
  compute(staged_input, staged_output);
  TransposeMatrices(context, to.batch, ElementCount(to.space), to.channels, staged_output, output);
}

}  // namespace tenon::cpu
