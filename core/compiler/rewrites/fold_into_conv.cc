// Folds a scale and shift of each channel (BatchNormalization, or Mul or Add by a constant) into
// the weights and bias of the Conv or ConvTranspose before it.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {
namespace {

struct Affine {
  double scale = 1;
  double shift = 0;
};

bool IsFloatConstant(const Value* value) {
  return value->is_constant() && value->type() == kFloat32;
}

std::span<const float> Floats(Value* constant) {
  if (!constant->tensor.is_aligned()) constant->tensor.CopyToHeap();
  return constant->tensor.As<const float>();
}

// The scale and the shift that the root applies to each channel of the convolution's result. Empty
// if the root does anything else.
std::vector<Affine> ChannelTransform(const Match& match) {
  const Node& node = match.root();
  const Shape image = match["conv"]->shape();
  const int64_t channels = image[1];
  std::vector<Affine> transform(channels);
  Value* other = match["other"];
  if (other == nullptr) {  // The root is a BatchNormalization.
    if (!node.has_one_output() || node.attributes().Flag("training_mode") ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), IsFloatConstant)) {
      return {};
    }
    const double epsilon = node.attributes().Float("epsilon");
    for (int64_t c = 0; c < channels; ++c) {
      const auto parameter = [&](size_t index) { return Floats(node.input(index))[c]; };
      const double scale = parameter(1) / std::sqrt(parameter(4) + epsilon);
      transform[c] = {scale, parameter(2) - parameter(3) * scale};
    }
    return transform;
  }
  if (!IsFloatConstant(other) || other->tensor.rank() > image.size()) return {};
  const int64_t stride = BroadcastStrides(other->shape(), image.size())[1];
  if (other->tensor.count() != (stride == 0 ? 1 : channels)) return {};
  for (int64_t c = 0; c < channels; ++c) {
    (node.Is("Mul") ? transform[c].scale : transform[c].shift) = Floats(other)[c * stride];
  }
  return transform;
}

// A copy of dense or sparse weights, with those of each output channel multiplied by its scale.
Tensor ScaledWeights(const Tensor& weights, size_t channel_axis,
                     std::span<const Affine> transform) {
  const Tensor& stored = weights.is_sparse() ? *weights.items()[0] : weights;
  Tensor scaled = stored;
  scaled.CopyToHeap();
  const std::span<float> all = scaled.As<float>();
  const auto run = static_cast<size_t>(ElementCount(weights.shape().subspan(channel_axis + 1)));
  const auto scale = [&](std::span<float> part, size_t which_run) {
    const double factor = transform[which_run % transform.size()].scale;
    for (float& weight : part) weight = static_cast<float>(weight * factor);
  };
  if (!weights.is_sparse()) {
    for (size_t i = 0; i < all.size() / run; ++i) scale(all.subspan(i * run, run), i);
    return scaled;
  }
  const Tensor& positions = *weights.items()[1];
  for (size_t i = 0; i < all.size(); ++i) {
    scale(all.subspan(i, 1), positions.As<const int64_t>()[i] / run);
  }
  return Tensor::Sparse(weights.shape(), scaled, positions);
}

// Folding cannot be undone, so it must not take the root away from a provider that the user has put
// before the convolution's provider.
bool IsWantedSooner(const Match& match) {
  const Providers& providers = match.providers();
  return providers.all().size() > 1 && providers.FirstTaker(match.root().Bind()) <
                                           providers.FirstTaker(match.node("conv").Bind());
}

}  // namespace

Proposal FoldScaleIntoConv(const Match& match) {
  const Node& conv = match.node("conv");
  const bool is_transposed = conv.Is("ConvTranspose");
  Value* weights = conv.input(1);
  Value* old_bias = conv.input(2);
  if ((is_transposed && conv.attributes().Int("group") != 1) || conv.output()->uses.size() != 1 ||
      !conv.output()->tensor.has_rank() || !match.root().output()->tensor.has_rank() ||
      !IsFloatConstant(weights) || weights->tensor.count() == 0 ||
      (old_bias != nullptr && !IsFloatConstant(old_bias))) {
    return std::nullopt;
  }
  const std::vector<Affine> transform = ChannelTransform(match);
  const auto is_finite = [](const Affine& affine) { return std::isfinite(affine.scale); };
  if (transform.empty() || !std::ranges::all_of(transform, is_finite) || IsWantedSooner(match)) {
    return std::nullopt;
  }

  Model& model = match.model();
  if (!match.root().Is("Add")) {
    weights = model.NewConstant(weights->name,
                                ScaledWeights(weights->tensor, is_transposed ? 1 : 0, transform));
  }
  const Tensor bias = Tensor::Allocate(kFloat32, Dims{std::ssize(transform)});
  for (size_t c = 0; c < transform.size(); ++c) {
    const double before = old_bias != nullptr ? Floats(old_bias)[c] : 0;
    bias.As<float>()[c] = static_cast<float>(before * transform[c].scale + transform[c].shift);
  }
  Node folded = conv;
  folded.inputs = {conv.input(0), weights, model.NewConstant(Text(weights->name, "/bias"), bias)};
  folded.outputs = {match.root().output()};
  return Patch::Of(std::move(folded), {&conv});
}

}  // namespace tenon::core
