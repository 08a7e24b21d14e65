#include "providers/cpu/conv/chained_convs.h"

#include <algorithm>

#include "providers/cpu/matmul/epilogue.h"

namespace tenon::cpu {
namespace {

// The rows of a batch of images with their channels last, and the floats in each.
Dims RowsAndFloats(Shape shape) { return {shape[0] * shape[1], ElementCount(shape.subspan(2))}; }

}  // namespace

ChainedConvs::ChainedConvs(const PrepareContext& context, size_t begin, size_t end)
    : begin_(begin) {
  plans_.reserve(end - begin);
  for (size_t i = begin; i < end; ++i) {
    plans_.emplace_back(PrepareContext(context, context.body(i)));
  }
}

void ChainedConvs::Check(const PrepareContext& context, size_t begin, size_t end) {
  const BandSizes sizes(context);
  int64_t weights = 0;
  for (size_t i = begin; i < end; ++i) {
    const Context node(context, context.body(i));
    const TensorView input = node.input(0);
    Require(node.attributes().Flag("channels_last") && HasConstantFilter(node, 1),
            "it takes constant weights, and images with their channels last");
    Require(i == 0 || (input.get() == context.body(i - 1).output(0).get() &&
                       input.get() != node.input(kResidualInput).get()),
            "each must read the one before as its image");
    if (end - begin == 1) return;
    Require(input.rank() == 4, "it takes images with two spatial axes");
    Require(!UsesWinograd(node), "Winograd's algorithm has blocks of its own");
    Require(i == begin || !std::ranges::all_of(input.shape(), IsKnown) || input.count() > sizes.map,
            "the map fits the cache");
    weights += node.input(1).count();
  }
  Require(weights <= sizes.weights, "the weights overflow the cache");
}

void ChainedConvs::Run(const KernelContext& context, const ChainEnds& ends) const {
  const auto node_at = [&](size_t i) { return KernelContext(context, context.body(begin_ + i)); };
  std::vector<Stage> stages;
  stages.reserve(plans_.size());
  int64_t inner = 0;  // The largest map between two of the convolutions.
  bool broadcasts = false;
  for (size_t i = 0; i < plans_.size(); ++i) {
    const KernelContext node = node_at(i);
    const Shape filter = node.input(1).shape();
    const Image image(node);
    const Stage& stage = stages.emplace_back(
        node, image, filter, *plans_[i].method,
        Epilogue{node.Input<float>(kBiasInput).data(), node.Input<float>(kResidualInput).data(),
                 plans_[i].activation});
    const TensorView residual = node.input(kResidualInput);
    broadcasts |=
        residual && !SameShape(residual.shape(), image.With(filter[0], stage.window.output));
    if (i > 0) inner = std::max(inner, node.input(0).count());
  }
  const TensorView image = node_at(0).input(0);
  const TensorView result = node_at(plans_.size() - 1).output(0);
  const int64_t largest =
      std::max({inner, ends.produce ? image.count() : 0, ends.consume ? result.count() : 0});
  if (!broadcasts && RunInBands(context, stages, largest, ends)) return;
  RunWithoutBands(context, ends, RowsAndFloats(image.shape()), RowsAndFloats(result.shape()),
                  [&](const float* input, float* last) {
                    float* maps[] = {context.Scratch<float>(inner),
                                     context.Scratch<float>(plans_.size() > 2 ? inner : 0)};
                    for (size_t i = 0; i < plans_.size(); ++i) {
                      float* output = i + 1 < plans_.size() ? maps[i % 2] : last;
                      const Stage& stage = stages[i];
                      // A plan may still find bands for its copy, and it can broadcast.
                      if (broadcasts || stage.method->CopiesInput(stage.window)) {
                        plans_[i].Run(node_at(i), input, output);
                      } else {
                        stage.method->Run(
                            context, {stage.window, ends.batch, input, output, stage.epilogue});
                      }
                      input = output;
                    }
                  });
}

std::string ChainedConvs::note() const {
  std::string all;
  for (const ConvPlan& plan : plans_) {
    if (!plan.note.empty()) all += (all.empty() ? "" : "; ") + plan.note;
  }
  return all;
}

}  // namespace tenon::cpu
