// Turns quantized groups into operators on integers, such as QLinearConv. Also gives MatMulInteger
// the scaling and the bias that follow it in a dynamically quantized model.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/compiler/rewrites/quantized_group.h"

namespace tenon::core {
namespace {

// A tensor of bytes, with the constant parameters that say which numbers they stand for.
struct Quantized {
  bool is_per_tensor() const { return scale->tensor.count() == 1; }
  // Whether it has one scale, or one for each position along this axis.
  bool is_along(size_t wanted) const { return is_per_tensor() || axis == wanted; }
  float scale_at(int64_t index) const {
    return scale->tensor.As<const float>()[is_per_tensor() ? 0 : index];
  }
  int zero() const {
    return values->type() == kInt8 ? zero_point->tensor.As<const int8_t>()[0]
                                   : zero_point->tensor.As<const uint8_t>()[0];
  }

  Value* values;
  Value* scale;
  Value* zero_point;
  size_t axis;
};

Value* NewByte(Model& model, const char* name, ElementType type, float number) {
  return model.NewConstant(name, type == kInt8 ? Tensor::Scalar(static_cast<int8_t>(number))
                                               : Tensor::Scalar(static_cast<uint8_t>(number)));
}

// Reads the parameters of a QuantizeLinear or DequantizeLinear, whose quantized side is `values`.
std::optional<Quantized> ReadQuantized(Model& model, const Node& node, Value* values) {
  Value* scale = node.input(1);
  Value* zero_point = node.input(2);
  if ((values->type() != kInt8 && values->type() != kUint8) || !scale->is_constant() ||
      scale->type() != kFloat32 || scale->tensor.rank() > 1 ||
      node.attributes().Int("block_size") != 0 ||
      (zero_point != nullptr && !zero_point->is_constant())) {
    return std::nullopt;
  }
  if (zero_point == nullptr) zero_point = NewByte(model, "zero", values->type(), 0);
  if (scale->tensor.count() == 1) return Quantized{values, scale, zero_point, 0};
  if (!values->tensor.has_rank()) return std::nullopt;
  return Quantized{values, scale, zero_point,
                   ResolveAxis(node.attributes().Int("axis"), values->tensor.rank())};
}

// The int32 values before a bias's DequantizeLinear. Null unless their scale is that of x times
// that of w, with no zero point, so that they can be added to the product's integer sums.
Value* IntegerBias(const Node* dequantize, const Quantized& x, const Quantized& w) {
  if (dequantize == nullptr || dequantize->input(0)->type() != kInt32 ||
      dequantize->output()->tensor.rank() != 1) {
    return nullptr;
  }
  const Value& scales = *dequantize->input(1);
  const Value* zero = dequantize->input(2);
  if (!scales.is_constant() || scales.type() != kFloat32 ||
      scales.tensor.count() != w.scale->tensor.count() ||
      (zero != nullptr &&
       (!zero->is_constant() ||
        std::ranges::count(zero->tensor.As<const int32_t>(), 0) != zero->tensor.count()))) {
    return nullptr;
  }
  int64_t index = 0;
  for (const float scale : scales.tensor.As<const float>()) {
    if (!(std::abs(scale - x.scale_at(0) * w.scale_at(index++)) <= 1e-6F * std::abs(scale))) {
      return nullptr;
    }
  }
  return dequantize->input(0);
}

// A quantized group whose operands are all bytes, with one scale for the input and one for the
// result.
struct IntegerGroup {
  static std::optional<IntegerGroup> Find(const Match& match, bool has_second_operand);

  // A draft of the centre as an operator whose inputs are x and w with their parameters, and
  // `rest`.
  Node As(std::string_view op, int opset, std::initializer_list<Value*> rest) const {
    Node node = *group.centre;
    node.SetOperator(op, opset);
    node.inputs = {x.values, x.scale, x.zero_point, w.values, w.scale, w.zero_point};
    node.inputs.insert(node.inputs.end(), rest);
    return node;
  }

  // The patch that replaces the group by `node`.
  Proposal Replace(Model& model, Node node) const;

  QuantizedGroup group;
  Quantized x;
  Quantized y;
  Quantized w{};
  Value* bias = nullptr;
};

std::optional<IntegerGroup> IntegerGroup::Find(const Match& match, bool has_second_operand) {
  const auto group = QuantizedGroup::Find(match, /*may_have_clamp=*/true);
  if (!group || match.root().attributes().Int("precision") != 0) return std::nullopt;
  const auto read_input = [&](size_t index) -> std::optional<Quantized> {
    const Node* node = group->dequantize(index);
    if (node == nullptr || node->output()->type() != kFloat32) return std::nullopt;
    return ReadQuantized(match.model(), *node, node->input(0));
  };
  const std::optional<Quantized> x = read_input(0);
  const std::optional<Quantized> y =
      ReadQuantized(match.model(), match.root(), match.root().output());
  if (!x || !y || !x->is_per_tensor() || !y->is_per_tensor()) return std::nullopt;
  if (!has_second_operand) return IntegerGroup{*group, *x, *y};
  const std::optional<Quantized> w = read_input(1);
  if (!w) return std::nullopt;
  Value* bias = IntegerBias(group->dequantize(2), *x, *w);
  if (bias == nullptr && group->centre->input(2) != nullptr) return std::nullopt;
  return IntegerGroup{*group, *x, *y, *w, bias};
}

// A clamp becomes a Clip of bytes. Most only repeat what saturation does, and need no node at all.
Proposal IntegerGroup::Replace(Model& model, Node node) const {
  node.outputs = group.quantize->outputs;
  Patch patch = Patch::Of(std::move(node), group.absorbed());
  if (group.clamp == nullptr) return patch;
  const std::optional<QuantizedGroup::Bounds> bounds = group.QuantizedBounds();
  if (!bounds) return std::nullopt;
  if (bounds->is_whole_range()) return patch;
  const auto bound = [&](float level, float limit) {
    return level != limit ? NewByte(model, "bound", y.values->type(), level) : nullptr;
  };
  Node clip("Clip", kLatestOpset,
            {nullptr, bound(bounds->lower, bounds->least), bound(bounds->upper, bounds->most)},
            group.quantize->outputs);
  clip.name = group.clamp->name;
  clip.provider = group.quantize->provider;
  clip.inputs[0] = model.NewValue(Text(y.values->name, "/unclamped"), y.values->tensor);
  patch.nodes.front().outputs = {clip.inputs[0]};
  patch.nodes.push_back(std::move(clip));
  return patch;
}

Proposal QuantizeArithmetic(const Match& match, std::string_view op) {
  const auto found = IntegerGroup::Find(match, /*has_second_operand=*/true);
  if (!found || !found->w.is_per_tensor() || found->x.values->type() != found->y.values->type() ||
      found->w.values->type() != found->y.values->type()) {
    return std::nullopt;
  }
  return found->Replace(match.model(), found->As(op, 1, {found->y.scale, found->y.zero_point}));
}

// Whether a value has one element, or one for each column of a product.
bool IsPerColumn(const Value* value, const Value* product) {
  const Tensor& tensor = value->tensor;
  return tensor.has_size() &&
         (tensor.rank() == 0 ||
          (tensor.rank() == 1 && product->tensor.rank() > 0 &&
           (tensor.count() == 1 || tensor.count() == product->shape().back())));
}

}  // namespace

Proposal QuantizeConv(const Match& match) {
  const auto found = IntegerGroup::Find(match, /*has_second_operand=*/true);
  if (!found || !found->w.is_along(0)) return std::nullopt;
  const Quantized& y = found->y;
  return found->Replace(
      match.model(), found->As("QLinearConv", kLatestOpset, {y.scale, y.zero_point, found->bias}));
}

Proposal QuantizeMatMul(const Match& match) {
  const auto found = IntegerGroup::Find(match, /*has_second_operand=*/true);
  if (!found) return std::nullopt;
  const size_t rank = found->w.values->tensor.rank();
  if (!found->w.is_per_tensor() && (rank < 2 || found->w.axis != rank - 1)) return std::nullopt;
  const Quantized& y = found->y;
  return found->Replace(match.model(),
                        found->As("QLinearMatMul", kLatestOpset, {y.scale, y.zero_point}));
}

Proposal QuantizeGemm(const Match& match) {
  const auto found = IntegerGroup::Find(match, /*has_second_operand=*/true);
  const Attributes attributes = match.node("y").attributes();
  if (!found || !found->w.is_along(attributes.Flag("transB") ? 0 : 1) ||
      attributes.Float("alpha") != 1 || attributes.Float("beta") != 1) {
    return std::nullopt;
  }
  const Quantized& y = found->y;
  return found->Replace(match.model(),
                        found->As("com.microsoft.QGemm", 1, {found->bias, y.scale, y.zero_point}));
}

Proposal QuantizeAdd(const Match& match) {
  return QuantizeArithmetic(match, "com.microsoft.QLinearAdd");
}

Proposal QuantizeMul(const Match& match) {
  return QuantizeArithmetic(match, "com.microsoft.QLinearMul");
}

// An operator that only moves or selects elements can do so on the bytes, provided that they mean
// the same numbers before and after it.
Proposal QuantizeMovement(const Match& match) {
  const auto found = IntegerGroup::Find(match, /*has_second_operand=*/false);
  if (!found) return std::nullopt;
  const Quantized& x = found->x;
  const Quantized& y = found->y;
  if (x.values->type() != y.values->type() || x.scale_at(0) != y.scale_at(0) ||
      !std::isnormal(y.scale_at(0)) || y.scale_at(0) < 0 || x.zero() != y.zero()) {
    return std::nullopt;
  }
  Node moved = *found->group.centre;
  moved.inputs[0] = x.values;
  return found->Replace(match.model(), std::move(moved));
}

Proposal QuantizeMaxPool(const Match& match) { return QuantizeMovement(match); }

Proposal ScaleIntegerProduct(const Match& match) {
  const Node& product = match.node("product");
  if (match.root().output()->type() != kFloat32 || !IsPerColumn(match["scale"], match["sums"]) ||
      product.input(1)->tensor.rank() != 2) {
    return std::nullopt;
  }
  Node scaled = product;
  scaled.SetOperator("com.microsoft.MatMulIntegerToFloat", 1);
  // Exporters multiply the input's scale by that of the weights. The product does so itself, and
  // can then be merged with its siblings, whose own multiplications would come too late.
  const Node* both = match.Source(match["scale"], "Mul");
  const bool is_split = both != nullptr && both->provider == product.provider &&
                        both->input(0)->tensor.has_rank() && both->input(0)->tensor.rank() == 0;
  Value* of_input =
      is_split ? both->input(0) : match.model().NewConstant("one", Tensor::Scalar(1.0F));
  scaled.inputs = {
      product.input(0), product.input(1), of_input, is_split ? both->input(1) : match["scale"],
      product.input(2), product.input(3), nullptr};
  scaled.outputs = match.root().outputs;
  return Patch::Of(std::move(scaled), match.inner_nodes());
}

Proposal AddBiasToIntegerProduct(const Match& match) {
  constexpr size_t kBiasInput = 6;
  Node biased = match.node("product");
  if (match.root().output()->type() != kFloat32 || biased.input(kBiasInput) != nullptr ||
      !IsPerColumn(match["bias"], match["product"])) {
    return std::nullopt;
  }
  biased.inputs.resize(kBiasInput + 1);
  biased.inputs[kBiasInput] = match["bias"];
  biased.outputs = match.root().outputs;
  return Patch::Of(std::move(biased), match.inner_nodes());
}

}  // namespace tenon::core
