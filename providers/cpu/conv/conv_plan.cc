#include "providers/cpu/conv/conv_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "providers/cpu/conv/bands.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/matmul/epilogue.h"

namespace tenon::cpu {
namespace {

bool AllOnes(Shape values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 1; });
}

// Returns whether all weights are multiples of 1/256, as in filters that count or blur. Direct
// convolution gives exact sums for such weights, and a model may compare or round those sums, so
// Winograd's algorithm must not be used.
bool AreCoarseWeights(TensorView weights) {
  constexpr float kSteps = 256;
  if (weights.is_sparse()) weights = weights.item(0);
  for (int64_t i = 0; i < weights.count(); ++i) {
    float weight = 0;
    std::memcpy(&weight, static_cast<const char*>(weights.data()) + i * sizeof weight,
                sizeof weight);
    if (std::trunc(weight * kSteps) != weight * kSteps) return false;
  }
  return true;
}

// Returns null if Winograd's algorithm does not apply, or would be slower. The weights must be
// constant, because transforming them pays only if it is done once.
std::unique_ptr<Convolution> TryWinograd(const Context& context, const Filter& filter) {
  const Attributes attributes = context.attributes();
  if (!SettingsOf(context).winograd || !context.input(1).is_constant() || filter.groups != 1 ||
      !SameShape(filter.kernel, Dims{3, 3}) || !AllOnes(attributes.Ints("strides")) ||
      !AllOnes(attributes.Ints("dilations")) || AreCoarseWeights(context.input(1))) {
    return nullptr;
  }
  // If the image size is not known yet, assume that of a typical classifier's layer with this many
  // channels.
  const int64_t guess = std::max<int64_t>(4096 / std::max<int64_t>(filter.inputs, 1), 8);
  Dims size = {guess, guess};
  if (context.output(0).rank() == 4) {
    const Image output(context.output(0).shape(), attributes.Flag("channels_last"));
    if (std::ranges::all_of(output.space, IsKnown)) size = output.space;
  }
  return WinogradConvolution(IsaOf(context), filter, size[0], size[1]);
}

std::unique_ptr<Convolution> ChooseMethod(const Context& context) {
  const Filter filter(context.input(1).shape(), Groups(context));
  if (filter.is_depthwise()) {
    return DepthwiseConvolution(filter);
  }
  if (std::unique_ptr<Convolution> winograd = TryWinograd(context, filter)) return winograd;
  return DirectConvolution(IsaOf(context), filter);
}

void RunPruned(const Context& context, const PrunedWeights& weights, const ConvolutionRun& run) {
  const Filter filter(context.input(1).shape(), 1);
  const WindowRows rows(context, filter, run.window, run.batch, run.input, sizeof(float), 0);
  weights.Multiply(context, {.rows = rows.count,
                             .a = static_cast<const float*>(rows.data),
                             .a_stride = filter.inputs,
                             .row_starts = rows.starts,
                             .c = run.output,
                             .c_stride = filter.outputs,
                             .epilogue = run.epilogue});
}

}  // namespace

ConvPlan::ConvPlan(const PrepareContext& context, bool in_chain)
    : activation(EpilogueActivation(context)) {
  if (!HasConstantFilter(context, 1)) return;
  method = ChooseMethod(context);
  const Filter filter(context.input(1).shape(), Groups(context));
  if (!in_chain && filter.taps() == 1 && filter.groups == 1) {
    pruned = PrunedWeights::Of(context, filter.outputs, /*outputs_first=*/true);
  }
  if (!pruned.needs_dense()) return;
  RequireDenseWeights(context);
  weights = context.Pack<float>(1, method->layout(), method->packed_size(), [&](float* packed) {
    method->Pack(context, context.input(1).data(), packed);
  });
}

void ConvPlan::Run(const KernelContext& context, const float* input, float* output) const {
  if (!method) {
    ConvPlan for_this_run = *this;
    for_this_run.method = ChooseMethod(context);
    auto* packed = context.Scratch<float>(for_this_run.method->packed_size());
    for_this_run.method->Pack(context, context.input(1).data(), packed);
    for_this_run.weights = packed;
    return for_this_run.Run(context, input, output);
  }
  const Image image(context);
  const Shape filter = context.input(1).shape();
  const Window window(context.attributes(), image.space, filter.subspan(2));
  const bool pads_a_copy =
      image.space.size() == 2 && method->pads_a_copy() && ElementCount(filter) <= kBandWeights &&
      std::max(std::ranges::max(window.before), std::ranges::max(window.after)) > 0 &&
      context.input(0).count() > kCachedMap;
  ProduceImage(context, image.With(filter[0], window.output), activation, input, output,
               [&](const float* from, float* to, const Epilogue& epilogue) {
                 const ConvolutionRun run = {window, image.batch, from, weights, to, epilogue};
                 if (pruned.Serves(image.batch * ElementCount(window.output))) {
                   return RunPruned(context, pruned, run);
                 }
                 if (pads_a_copy &&
                     RunInBands(context, std::array{Stage(context, *method, weights, epilogue)},
                                context.input(0).count(), image.batch, from, to)) {
                   return;
                 }
                 method->Run(context, run);
               });
}

bool UsesWinograd(const Context& context) {
  return TryWinograd(context, Filter(context.input(1).shape(), Groups(context))) != nullptr;
}

}  // namespace tenon::cpu
