#include "providers/cpu/conv/conv_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "providers/cpu/common/halves.h"
#include "providers/cpu/conv/bands.h"
#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/matmul/half_weights.h"
#include "providers/cpu/matmul/pruned_weights.h"

namespace tenon::cpu {
namespace {

bool AllOnes(Shape values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 1; });
}

// Returns whether all weights are multiples of 1/256, as in filters that count or blur. Direct
// convolution gives exact sums for such weights, and a model may compare or round those sums, so
// Winograd's algorithm must not be used.
bool AreCoarseWeights(const Context& context) {
  constexpr float kSteps = 256;
  const TensorView input = context.input(1);
  const TensorView weights = input.is_sparse() ? input.item(0) : ElementsOf(input);
  const size_t size = SizeOf(weights.type());
  for (int64_t i = 0; i < weights.count(); ++i) {
    const void* element = static_cast<const char*>(weights.data()) + i * size;
    float weight = 0;
    if (kKeepsHalves && input.is_narrow()) {
      WidenHalves(IsaOf(context), weights.type(), element, 1, &weight);
    } else {
      std::memcpy(&weight, element, sizeof weight);
    }
    if (std::trunc(weight * kSteps) != weight * kSteps) return false;
  }
  return true;
}

// The weights must be constant, because transforming them pays only if it is done once.
WinogradChoice ConsiderWinograd(const Context& context, const Filter& filter) {
  const Attributes attributes = context.attributes();
  if (!SettingsOf(context).winograd || !context.input(1).is_constant() || filter.groups != 1 ||
      !SameShape(filter.kernel, Dims{3, 3}) || !AllOnes(attributes.Ints("strides")) ||
      !AllOnes(attributes.Ints("dilations")) || AreCoarseWeights(context)) {
    return {};
  }
  // If the image size is not known yet, assume that of a typical classifier's layer with this many
  // channels.
  const int64_t guess = std::max<int64_t>(4096 / std::max<int64_t>(filter.inputs, 1), 8);
  Dims size = {guess, guess};
  if (context.output(0).rank() == 4) {
    const Image output(context.output(0).shape(), attributes.Flag("channels_last"));
    if (std::ranges::all_of(output.space, IsKnown)) size = output.space;
  }
  return WinogradChoice::Of(context, filter, size[0], size[1]);
}

DenseSource DirectSource(const Context& context, const Filter& filter) {
  const int64_t inputs = filter.inputs / filter.groups;
  const int64_t columns = filter.outputs / filter.groups;
  const int64_t depth = inputs * filter.taps();
  return {.layout = Text("direct/", filter.groups),
          .piece = {nullptr, inputs, columns, filter.taps(), depth},
          .count = filter.groups,
          .matrix_stride = columns * depth,
          .pieces = filter.taps(),
          .rows = RowsOf(context, filter.outputs)};
}

}  // namespace

ConvPlan::ConvPlan(const PrepareContext& context, bool in_chain)
    : activation(EpilogueActivation(context)) {
  if (!HasConstantFilter(context, 1)) return;
  const Filter filter(context.input(1).shape(), Groups(context));
  const WinogradChoice winograd = ConsiderWinograd(context, filter);
  if (filter.is_depthwise() || winograd.size != 0) {
    if (context.input(1).is_encoded()) context.Constant<float>(1);
    method = winograd.size != 0 ? WinogradConvolution(context, filter, winograd)
                                : DepthwiseConvolution(Packer(context), filter);
    if (winograd.rounds_to_int16) note = Text(context.input(1).name(), ": rounded to int16");
    return;
  }
  const DenseSource source = DirectSource(context, filter);
  const ChosenWeights chosen =
      in_chain ? ChosenWeights{PackDense(Packer(context), source)} : PackConstant(context, source);
  method = DirectConvolution(filter, chosen.weights);
  note = chosen.note;
}

void ConvPlan::Run(const KernelContext& context, const float* input, float* output) const {
  if (!method) {
    const Packer packer(context);
    const Filter filter(context.input(1).shape(), Groups(context));
    ConvPlan for_this_run = *this;
    for_this_run.method =
        filter.is_depthwise()
            ? DepthwiseConvolution(packer, filter)
            : DirectConvolution(filter, PackDense(packer, DirectSource(context, filter)));
    return for_this_run.Run(context, input, output);
  }
  const Image image(context);
  const Shape filter = context.input(1).shape();
  const Window window(context.attributes(), image.space, filter.subspan(2));
  const bool pads_a_copy =
      image.space.size() == 2 && method->pads_a_copy() && ElementCount(filter) <= kBandWeights &&
      ElementCount(filter.subspan(2)) > 1 &&
      std::max(std::ranges::max(window.before), std::ranges::max(window.after)) > 0 &&
      context.input(0).count() > kCachedMap;
  ProduceImage(
      context, image.With(filter[0], window.output), activation, input, output,
      [&](const float* from, float* to, const Epilogue& epilogue) {
        if (pads_a_copy && RunInBands(context, std::array{Stage(context, *method, epilogue)},
                                      context.input(0).count(), image.batch, from, to)) {
          return;
        }
        method->Run(context, {window, image.batch, from, to, epilogue});
      });
}

bool UsesWinograd(const Context& context) {
  return ConsiderWinograd(context, Filter(context.input(1).shape(), Groups(context))).size != 0;
}

}  // namespace tenon::cpu
