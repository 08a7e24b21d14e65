// Folds a scale and shift of each channel (BatchNormalization, or Mul or Add by a constant) into
// the weights and bias of the Conv or ConvTranspose before it.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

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

// What `node` does to each channel of its input `side`. Empty if it does anything else.
std::vector<Affine> ChannelTransform(const Node& node, size_t side) {
  const Shape image = node.input(side)->shape();
  const int64_t channels = image[1];
  std::vector<Affine> transform(channels);
  if (node.Is("BatchNormalization")) {
    if (side != 0 || !node.has_one_output() || node.attributes().Flag("training_mode") ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), IsFloatConstant)) {
      return {};
    }
    const double epsilon = node.attributes().Float("epsilon", 1e-5F);
    for (int64_t c = 0; c < channels; ++c) {
      const auto parameter = [&](size_t index) { return Floats(node.input(index))[c]; };
      const double scale = parameter(1) / std::sqrt(parameter(4) + epsilon);
      transform[c] = {scale, parameter(2) - parameter(3) * scale};
    }
    return transform;
  }
  Value* other = node.input(1 - side);
  if (!IsFloatConstant(other) || other->tensor.rank() > image.size()) return {};
  const int64_t stride = BroadcastStrides(other->shape(), image.size())[1];
  if (other->tensor.count() != (stride == 0 ? 1 : channels)) return {};
  for (int64_t c = 0; c < channels; ++c) {
    (node.Is("Mul") ? transform[c].scale : transform[c].shift) = Floats(other)[c * stride];
  }
  return transform;
}

Tensor Scaled(const Tensor& weights, size_t channel_axis, std::span<const Affine> transform) {
  const Tensor& stored = weights.is_sparse() ? *weights.items()[0] : weights;
  Tensor scaled = Tensor::Copy(kFloat32, stored.shape(), stored.data());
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

bool Fold(Model& model, Node& node, size_t side) {
  const Node* transposed = MadeBy(node.input(side), "ConvTranspose");
  const bool is_transposed = transposed != nullptr && transposed->attributes().Int("group", 1) == 1;
  const Node* conv = is_transposed ? transposed : MadeBy(node.input(side), "Conv");
  if (conv == nullptr || conv->output()->readers != 1 || !conv->output()->tensor.has_rank() ||
      !IsFloatConstant(conv->input(1)) || conv->input(1)->tensor.count() == 0 ||
      (conv->input(2) != nullptr && !IsFloatConstant(conv->input(2)))) {
    return false;
  }
  const std::vector<Affine> transform = ChannelTransform(node, side);
  const auto is_finite = [](const Affine& affine) { return std::isfinite(affine.scale); };
  if (transform.empty() || !std::ranges::all_of(transform, is_finite)) return false;

  Value* weights = conv->input(1);
  if (!node.Is("Add")) {
    Tensor scaled = Scaled(weights->tensor, is_transposed ? 1 : 0, transform);
    if (weights->readers == 1) weights->tensor.Detach();
    weights = model.NewConstant(weights->name, std::move(scaled));
    weights->readers = 1;
  }
  const Tensor bias = Tensor::Allocate(kFloat32, Dims{std::ssize(transform)});
  for (size_t c = 0; c < transform.size(); ++c) {
    const double before = conv->input(2) != nullptr ? Floats(conv->input(2))[c] : 0;
    bias.As<float>()[c] = static_cast<float>(before * transform[c].scale + transform[c].shift);
  }
  model.Record(Text(node.op, " into ", conv->op), node);
  Node folded = *conv;
  folded.inputs = {conv->input(0), weights, model.NewConstant(Text(weights->name, "/bias"), bias)};
  folded.outputs = {node.output()};
  node = std::move(folded);
  return true;
}

}  // namespace

void FoldIntoConv(Model& model, Node& node) {
  if (!node.Is("BatchNormalization") && !node.Is("Mul") && !node.Is("Add")) return;
  if (node.output()->tensor.has_rank() && !Fold(model, node, 0)) Fold(model, node, 1);
}

}  // namespace tenon::core
