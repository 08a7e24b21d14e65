// The lowered ConvChain: consecutive convolutions, such as a depthwise one between two of 1x1.
// Large images go through the chain in bands (see bands.h), and others one convolution at a time.

#include <algorithm>
#include <vector>

#include "providers/cpu/conv/bands.h"
#include "providers/cpu/conv/conv_plan.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"

namespace tenon::cpu {
namespace {

void RunChain(const KernelContext& context, std::span<const ConvPlan> plans) {
  std::vector<Stage> stages;
  stages.reserve(plans.size());
  int64_t largest = 0;
  bool broadcasts = false;
  for (size_t i = 0; i < plans.size(); ++i) {
    const KernelContext node(context, context.body(i));
    const Stage& stage = stages.emplace_back(
        node, *plans[i].method,
        Epilogue{node.Input<float>(kBiasInput).data(), node.Input<float>(kResidualInput).data(),
                 plans[i].activation});
    const TensorView residual = node.input(kResidualInput);
    broadcasts |=
        residual && !SameShape(residual.shape(),
                               Image(node).With(node.input(1).shape()[0], stage.window.output));
    if (i > 0) largest = std::max(largest, node.input(0).count());
  }
  const float* input = context.Input<float>(0).data();
  float* result = context.Output<float>(0).data();
  if (!broadcasts &&
      RunInBands(context, stages, largest, context.input(0).shape()[0], input, result)) {
    return;
  }
  float* maps[] = {context.Scratch<float>(largest),
                   context.Scratch<float>(plans.size() > 2 ? largest : 0)};
  for (size_t i = 0; i < plans.size(); ++i) {
    float* output = i + 1 < plans.size() ? maps[i % 2] : result;
    plans[i].Run(KernelContext(context, context.body(i)), input, output);
    input = output;
  }
}

}  // namespace

void CheckConvChain(PrepareContext& context) {
  int64_t weights = 0;
  for (size_t i = 0; i < context.body_count(); ++i) {
    const Context node(context, context.body(i));
    const TensorView input = node.input(0);
    Require(
        node.attributes().Flag("channels_last") && input.rank() == 4 && HasConstantFilter(node, 1),
        "it takes images and constant weights");
    Require(!UsesWinograd(node), "Winograd's algorithm has blocks of its own");
    weights += node.input(1).count();
    if (i == 0) continue;
    Require(input.get() == context.body(i - 1).output(0).get() &&
                input.get() != node.input(kResidualInput).get(),
            "each must read the one before as its image");
    Require(!std::ranges::all_of(input.shape(), IsKnown) || input.count() > kCachedMap,
            "the map fits the cache");
  }
  Require(weights <= kBandWeights, "the weights overflow the cache");
}

Kernel MakeConvChain(PrepareContext& context) {
  std::vector<ConvPlan> plans;
  plans.reserve(context.body_count());
  for (size_t i = 0; i < context.body_count(); ++i) {
    plans.emplace_back(PrepareContext(context, context.body(i)), /*in_chain=*/true);
  }
  return {[plans](KernelContext& run) { RunChain(run, plans); }};
}

}  // namespace tenon::cpu
