// Turns operators between DequantizeLinear and QuantizeLinear into their integer forms, and gives
// an integer product the scaling that follows it.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/ops/infer.h"
#include "core/ops/parameters.h"
#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

// A tensor of bytes and its constant parameters.
struct Operand {
  bool is_per_tensor() const { return scale->tensor.count() == 1; }
  bool is_along(size_t wanted) const { return is_per_tensor() || axis == wanted; }
  float scale_at(int64_t index) const {
    return scale->tensor.As<const float>()[is_per_tensor() ? 0 : index];
  }
  int zero() const {
    return values->type() == kInt8 ? zero_point->tensor.As<const int8_t>()[0]
                                   : zero_point->tensor.As<const uint8_t>()[0];
  }
  void AppendTo(Node& node) const {
    node.inputs.insert(node.inputs.end(), {values, scale, zero_point});
  }

  Value* values;
  Value* scale;
  Value* zero_point;
  size_t axis;
};

class QuantizedFusion {
 public:
  QuantizedFusion(Model& model, Acceptance accepts) : model_(model), accepts_(accepts) {}

  void Fuse(Node& quantize) {
    const std::optional<Operand> y = OperandOf(quantize, quantize.output());
    if (!y || !y->is_per_tensor() || quantize.attributes().Int("precision", 0) != 0) return;
    Node* centre = SoleProducer(quantize.input(0));
    // Quantizing keeps the order of numbers, so a clamp may as well come after it.
    Node* clamp =
        centre != nullptr && (centre->Is("Relu") || centre->Is("Clip")) ? centre : nullptr;
    if (clamp != nullptr) centre = SoleProducer(clamp->input(0));
    if (centre == nullptr || !centre->domain.empty()) return;
    std::optional<Node> fused = IntegerForm(*centre, *y);
    if (!fused) return;
    fused->outputs = quantize.outputs;
    if (clamp == nullptr) {
      Adopt(quantize, *std::move(fused));
    } else {
      AdoptClamped(*clamp, quantize, *y, *std::move(fused));
    }
  }

  // Mul(Cast(MatMulInteger(...)), scale), and then Add(..., bias).
  void Scale(Node& node, size_t side) {
    const Node* before = SoleProducer(node.input(side));
    Value* other = node.input(1 - side);
    if (before == nullptr || node.output()->type() != kFloat32 ||
        !IsPerColumn(other, before->output())) {
      return;
    }
    Node fused = *before;
    if (node.Is("Mul")) {
      const Node* product = before->Is("Cast") ? SoleProducer(before->input(0)) : nullptr;
      if (product == nullptr || !product->Is("MatMulInteger") ||
          product->input(1)->tensor.rank() != 2) {
        return;
      }
      fused = Renamed(*product, kMicrosoftDomain, "MatMulIntegerToFloat");
      Value* one = model_.NewConstant("one", Tensor::Scalar(1.0F));
      fused.inputs = {product->input(0), product->input(1), one,    other,
                      product->input(2), product->input(3), nullptr};
    } else if (before->domain == kMicrosoftDomain && before->op == "MatMulIntegerToFloat" &&
               before->input(6) == nullptr) {
      fused.inputs.resize(7);
      fused.inputs[6] = other;
    } else {
      return;
    }
    fused.outputs = node.outputs;
    Adopt(node, std::move(fused));
  }

 private:
  static Node* SoleProducer(const Value* value) {
    Node* producer = value->local_producer();
    return producer != nullptr && value->readers == 1 && producer->rule != nullptr &&
                   producer->has_one_output()
               ? producer
               : nullptr;
  }

  static bool IsPerColumn(const Value* value, const Value* product) {
    const Tensor& tensor = value->tensor;
    return tensor.has_size() &&
           (tensor.rank() == 0 ||
            (tensor.rank() == 1 && product->tensor.rank() > 0 &&
             (tensor.count() == 1 || tensor.count() == product->shape().back())));
  }

  static Node Renamed(Node node, const char* domain, const char* op) {
    node.domain = domain;
    node.op = op;
    node.opset = node.domain.empty() ? kLatestOpset : 1;
    node.inputs.clear();
    return node;
  }

  std::optional<Operand> OperandOf(const Node& node, Value* values) {
    Value* scale = node.input(1);
    Value* zero_point = node.input(2);
    if ((values->type() != kInt8 && values->type() != kUint8) || !scale->is_constant() ||
        scale->type() != kFloat32 || scale->tensor.rank() > 1 ||
        node.attributes().Int("block_size", 0) != 0 ||
        (zero_point != nullptr && !zero_point->is_constant())) {
      return {};
    }
    if (zero_point == nullptr) {
      zero_point = model_.NewConstant(
          "zero", values->type() == kInt8 ? Tensor::Scalar(int8_t{0}) : Tensor::Scalar(uint8_t{0}));
    }
    if (scale->tensor.count() == 1) return Operand{values, scale, zero_point, 0};
    if (!values->tensor.has_rank()) return {};
    return Operand{values, scale, zero_point,
                   ResolveAxis(node.attributes().Int("axis", 1), values->tensor.rank())};
  }

  std::optional<Operand> Dequantized(const Value* value) {
    const Node* node =
        value != nullptr && value->type() == kFloat32 ? MadeBy(value, "DequantizeLinear") : nullptr;
    return node != nullptr ? OperandOf(*node, node->input(0)) : std::nullopt;
  }

  // The int32 values of a bias, if they are in the steps of the product's sums.
  static Value* IntegerBias(const Value* bias, const Operand& x, const Operand& w) {
    const Node* node = MadeBy(bias, "DequantizeLinear");
    if (node == nullptr || node->input(0)->type() != kInt32 || bias->tensor.rank() != 1 ||
        !node->input(1)->is_constant() || node->input(1)->type() != kFloat32 ||
        node->input(1)->tensor.count() != w.scale->tensor.count()) {
      return nullptr;
    }
    const Value* zero = node->input(2);
    if (zero != nullptr &&
        (!zero->is_constant() ||
         std::ranges::count(zero->tensor.As<const int32_t>(), 0) != zero->tensor.count())) {
      return nullptr;
    }
    int64_t index = 0;
    for (const float scale : node->input(1)->tensor.As<const float>()) {
      if (!(std::abs(scale - x.scale_at(0) * w.scale_at(index++)) <= 1e-6F * std::abs(scale))) {
        return nullptr;
      }
    }
    return node->input(0);
  }

  std::optional<Node> IntegerForm(const Node& centre, const Operand& y) {
    const std::optional<Operand> x = Dequantized(centre.input(0));
    if (!x || !x->is_per_tensor()) return {};
    const bool same_type = x->values->type() == y.values->type();
    if (centre.rule->trait == Trait::kView || centre.Is("Transpose") || centre.Is("MaxPool")) {
      if (!same_type || x->scale_at(0) != y.scale_at(0) || !std::isnormal(y.scale_at(0)) ||
          y.scale_at(0) < 0 || x->zero() != y.zero()) {
        return {};
      }
      Node moved = centre;
      moved.inputs[0] = x->values;
      return moved;
    }
    const std::optional<Operand> w = Dequantized(centre.input(1));
    if (!w) return {};
    Value* bias = centre.input(2) != nullptr ? IntegerBias(centre.input(2), *x, *w) : nullptr;
    if (centre.input(2) != nullptr && bias == nullptr) return {};
    const Attributes attributes = centre.attributes();
    const size_t rank = w->values->tensor.rank();
    Node fused;
    if (centre.Is("Conv") && w->is_along(0)) {
      fused = Renamed(centre, kOnnxDomain, "QLinearConv");
    } else if (centre.Is("MatMul") && (w->is_per_tensor() || (rank > 1 && w->axis == rank - 1))) {
      fused = Renamed(centre, kOnnxDomain, "QLinearMatMul");
    } else if (centre.Is("Gemm") && w->is_along(attributes.Flag("transB") ? 0 : 1) &&
               attributes.Float("alpha", 1) == 1 && attributes.Float("beta", 1) == 1) {
      fused = Renamed(centre, kMicrosoftDomain, "QGemm");
    } else if ((centre.Is("Add") || centre.Is("Mul")) && w->is_per_tensor() && same_type &&
               w->values->type() == y.values->type()) {
      fused = Renamed(centre, kMicrosoftDomain, centre.Is("Add") ? "QLinearAdd" : "QLinearMul");
    } else {
      return {};
    }
    x->AppendTo(fused);
    w->AppendTo(fused);
    if (centre.Is("Gemm")) fused.inputs.push_back(bias);
    fused.inputs.insert(fused.inputs.end(), {y.scale, y.zero_point});
    if (centre.Is("Conv")) fused.inputs.push_back(bias);
    return fused;
  }

  // Most clamps only repeat what saturation does.
  void AdoptClamped(Node& clamp, Node& quantize, const Operand& y, Node fused) {
    const ElementType type = y.values->type();
    const float lowest = type == kInt8 ? -128 : 0;
    Node clip = {.name = clamp.name,
                 .op = "Clip",
                 .opset = kLatestOpset,
                 .inputs = {nullptr, nullptr, nullptr},
                 .outputs = quantize.outputs,
                 .provider = quantize.provider};
    if (!(y.scale_at(0) > 0)) return;
    for (const size_t i : {1, 2}) {
      float bound = i == 2             ? clamp.attributes().Float("max", INFINITY)
                    : clamp.Is("Relu") ? 0
                                       : clamp.attributes().Float("min", -INFINITY);
      if (const Value* given = clamp.input(i)) {
        if (!given->is_constant() || given->tensor.count() != 1) return;
        bound = given->tensor.As<const float>()[0];
      }
      if (std::isnan(bound)) return;
      const float step =
          std::clamp(std::nearbyint(bound / y.scale_at(0)) + static_cast<float>(y.zero()), lowest,
                     lowest + 255);
      if (step == (i == 1 ? lowest : lowest + 255)) continue;
      clip.inputs[i] =
          model_.NewConstant("bound", type == kInt8 ? Tensor::Scalar(static_cast<int8_t>(step))
                                                    : Tensor::Scalar(static_cast<uint8_t>(step)));
    }
    if (clip.inputs[1] == nullptr && clip.inputs[2] == nullptr) {
      Adopt(quantize, std::move(fused));
      return;
    }
    clip.inputs[0] = model_.NewValue(Text(y.values->name, "/unclamped"), y.values->tensor);
    fused.outputs = {clip.inputs[0]};
    clip = WithRule(std::move(clip));
    if (clip.rule != nullptr && accepts_(clip) && Adopt(clamp, std::move(fused))) {
      quantize = std::move(clip);
    }
  }

  bool Adopt(Node& place, Node node) {
    node = WithRule(std::move(node));
    if (node.rule == nullptr || (node.provider != nullptr && !accepts_(node))) return false;
    model_.Record(Text("quantized ", node.op), node);
    place = std::move(node);
    return true;
  }

  Model& model_;
  Acceptance accepts_;
};

}  // namespace

void FuseQuantized(Model& model, Acceptance accepts) {
  QuantizedFusion fusion(model, accepts);
  ForEachNode(model.graph, [&](Node& node) {
    if (node.Is("QuantizeLinear")) fusion.Fuse(node);
    for (const size_t side : {0, 1}) {
      if (node.Is("Mul") || node.Is("Add")) fusion.Scale(node, side);
    }
  });
  model.Sweep();
}

}  // namespace tenon::core
