// Stores images with their channels last, from each convolution or pool for as far as the
// operators after it allow.
//
// Each node that changes layout gets a channels-last twin of its output, followed by a Transpose
// that restores the original. The next node reads the twin if it can, and sweeping removes the
// Transposes that nobody reads, which leaves them only at the edges of each region.

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/ops/infer.h"
#include "core/ops/rule.h"

#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

// The axes [0, 2, 3, ..., 1].
Dims ToChannelsLast(size_t rank) {
  Dims order = FirstAxes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

// The axes [0, rank - 1, 1, 2, ...]. Element i is also where axis i stands with channels last.
Dims ToChannelsFirst(size_t rank) {
  Dims order = FirstAxes(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

// Whether both layouts store a tensor of this shape in the same order.
bool IsLayoutFree(Shape shape) { return shape[1] == 1 || Product(shape.subspan(2)) == 1; }

bool QuantizesWhole(const Node& node) {
  return (node.Is("QuantizeLinear") || node.Is("DequantizeLinear")) &&
         node.input(1)->tensor.has_rank() && node.input(1)->tensor.rank() == 0;
}

class LayoutPass {
 public:
  LayoutPass(Model& model, Graph& graph, Acceptance accepts)
      : model_(model), graph_(graph), accepts_(accepts) {}

  void Run() {
    for (auto node = graph_.nodes.begin(); node != graph_.nodes.end(); ++node) {
      for (Graph& branch : node->branches) LayoutPass(model_, branch, accepts_).Run();
      if (node->provider == nullptr || node->domain == kQuantizedDomain ||
          !node->has_one_output() || node->output()->tensor.rank() < 3) {
        continue;
      }
      here_ = node;
      rank_ = node->output()->tensor.rank();
      Convert(*node);
    }
  }

 private:
  void Convert(const Node& node) {
    const Trait trait = node.rule->trait;
    if (trait == Trait::kElementwise || QuantizesWhole(node)) return ConvertElementwise(node);
    if (trait == Trait::kReduction) return ConvertReduction(node);
    if (node.Is("Concat")) return ConvertConcat(node);
    if (node.Is("Resize")) return ConvertResize(node);
    if (!node.domain.empty() && node.domain != kLoweredDomain) return;
    if (node.attributes().Flag("channels_last")) return;
    Node lowered = Lowered(node);
    if (lowered.rule == nullptr || node.op == "MatMul" || node.attributes().Flag("training_mode")) {
      return;
    }
    // Only a sliding window gains enough to be worth a Transpose.
    const bool slides =
        node.op.find("Conv") != std::string::npos || node.attributes().Find("kernel_shape");
    if (!slides && !IsNative(node.input(0))) return;
    lowered.attribute_list.SetInt("channels_last", 1);
    lowered.outputs.resize(1);
    Adopt(std::move(lowered),
          [&](size_t i) { return i == 0 || (node.op.starts_with("Conv") && i == 3); });
  }

  void ConvertElementwise(const Node& node) {
    const auto is_native = [&](const Value* input) { return IsNative(input); };
    const auto costs_nothing = [&](const Value* input) {
      if (input == nullptr || input->tensor.rank() == 0 || IsNative(input)) return true;
      const size_t rank = input->tensor.rank();
      return (input->is_constant() ? rank <= rank_ : rank == rank_) &&
             IsLayoutFree(FullShape(input));
    };
    if (std::ranges::any_of(node.inputs, is_native) &&
        std::ranges::all_of(node.inputs, costs_nothing)) {
      Adopt(node, [&](size_t i) { return node.inputs[i]->tensor.rank() > 0; });
    }
  }

  void ConvertConcat(const Node& node) {
    if (!std::ranges::all_of(node.inputs, [&](const Value* input) { return IsNative(input); })) {
      return;
    }
    Node converted = node;
    const size_t axis = ResolveAxis(node.attributes().Int("axis"), rank_);
    converted.attribute_list.SetInt("axis", ToChannelsFirst(rank_)[axis]);
    Adopt(std::move(converted), [](size_t) { return true; });
  }

  // With `axes`, the scales and sizes keep their order. A result is better transposed while small.
  void ConvertResize(const Node& node) {
    if (!IsNative(node.input(0)) || node.opset < 11 ||
        std::ranges::count(graph_.outputs, node.output()) != 0) {
      return;
    }
    Dims axes = node.attributes().Ints("axes");
    if (axes.empty()) axes = FirstAxes(rank_);
    for (int64_t& axis : axes) axis = ToChannelsFirst(rank_)[ResolveAxis(axis, rank_)];
    Node converted = node;
    converted.opset = std::max(node.opset, 18);
    converted.attribute_list.SetInts("axes", axes);
    Adopt(std::move(converted), [](size_t i) { return i == 0; });
  }

  void ConvertReduction(const Node& node) {
    const Value* operand = node.input(1);
    if (!IsNative(node.input(0)) || (operand != nullptr && !operand->is_constant())) return;
    Dims axes = NodeView(BoundNode(node).abi()).Ints("axes", 1);
    if (axes.empty()) return;
    for (int64_t& axis : axes) axis = ToChannelsFirst(rank_)[ResolveAxis(axis, rank_)];
    Node converted = node;
    if (operand != nullptr) {
      converted.inputs[1] = model_.NewConstant(operand->name, Tensor::Ints(axes));
    } else {
      converted.attribute_list.SetInts("axes", axes);
    }
    Adopt(std::move(converted), [](size_t i) { return i == 0; });
  }

  // Replaces the current node with `converted`, once that reads the twins of its images.
  void Adopt(Node converted, absl::FunctionRef<bool(size_t input)> is_image) {
    Value* output = converted.output();
    Value* twin = NewTwin(output);
    Node restore = Transpose(twin, output, ToChannelsFirst(rank_));
    if (restore.rule == nullptr || !accepts_(restore)) return;
    for (size_t i = 0; i < converted.inputs.size(); ++i) {
      Value*& input = converted.inputs[i];
      if (input == nullptr || !is_image(i)) continue;
      input = Twin(input);
      if (input == nullptr) return;
    }
    converted.outputs = {twin};
    if (!accepts_(converted)) return;
    *here_ = std::move(converted);
    graph_.nodes.insert(std::next(here_), std::move(restore));
    twins_[output] = twin;
    native_.insert(output);
  }

  // Whether the value's producer writes channels last, at the current node's rank.
  bool IsNative(const Value* value) const {
    return native_.contains(value) && value->tensor.rank() == rank_;
  }

  Dims FullShape(const Value* value) const {
    Dims shape = Dims::Filled(rank_ - value->tensor.rank(), 1);
    shape.append(value->shape());
    return shape;
  }

  Value* NewTwin(const Value* value) {
    return model_.NewValue(Text(value->name, "/channels_last"),
                           Tensor(value->type(), Permute(FullShape(value), ToChannelsLast(rank_))));
  }

  // Null if the provider cannot transpose the value.
  Value* Twin(Value* value) {
    if (value->is_constant() && IsLayoutFree(FullShape(value))) {
      Value* twin = NewTwin(value);
      twin->tensor.Attach(value->tensor.storage());
      twin->MakeConstant(twin->tensor);
      return twin;
    }
    Value*& twin = twins_[value];
    if (twin == nullptr) {
      Node transpose = Transpose(value, NewTwin(value), ToChannelsLast(rank_));
      if (!accepts_(transpose)) return nullptr;
      twin = graph_.nodes.insert(here_, std::move(transpose))->output();
    }
    return twin;
  }

  Node Transpose(Value* input, Value* output, Shape order) const {
    Node node = {.op = "Transpose", .opset = 13, .inputs = {input}, .outputs = {output}};
    node.provider = here_->provider;
    node.attribute_list.SetInts("perm", order);
    return WithRule(std::move(node));
  }

  Model& model_;
  Graph& graph_;
  Acceptance accepts_;
  std::list<Node>::iterator here_;
  size_t rank_ = 0;
  std::unordered_map<const Value*, Value*> twins_;
  std::unordered_set<const Value*> native_;
};

}  // namespace

void UseChannelsLast(Model& model, Acceptance accepts) {
  LayoutPass(model, model.graph, accepts).Run();
  model.Sweep();
  // The model's own Transposes may cancel the new ones.
  ForEachNode(model.graph, [&](Node& node) {
    if (node.Is("Transpose")) Rewrite(Stage::kCleanUp, model, node);
  });
  model.Sweep();
}

}  // namespace tenon::core
