#include "core/compiler/composites/composite.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/compiler/composites/rank_switch.h"
#include "core/compiler/passes/infer.h"

namespace tenon::core {
namespace {

// One entry for each record; see RowOf.
constexpr void (*kExpansions[])(Composite&) = {
#define OPERATOR(...) nullptr,
#define HOSTED(...) nullptr,
#define COMPOSITE(domain, op, first, last, signature, attributes, parts, expand, source) expand,
#include "kept/contrib_ops/operators.def"
#include "kept/core/schema/operators.def"
#undef OPERATOR
#undef HOSTED
#undef COMPOSITE
};

// Interrupts a formula that asks for the rank of this value.
struct UnknownRank {
  Value* value;
};

}  // namespace

Shape Wire::shape() const {
  if (!has_rank()) throw UnknownRank{value};
  return value->shape();
}

Wire operator+(Wire a, Wire b) { return b ? a.owner->Op("Add", {a, b}) : a; }
Wire operator-(Wire a, Wire b) { return a.owner->Op("Sub", {a, b}); }
Wire operator*(Wire a, Wire b) { return a.owner->Op("Mul", {a, b}); }
Wire operator/(Wire a, Wire b) { return a.owner->Op("Div", {a, b}); }

Setting::Setting(const char* name, int64_t number) : name(name), value(Tensor::Scalar(number)) {}
Setting::Setting(const char* name, float number) : name(name), value(Tensor::Scalar(number)) {}
Setting::Setting(const char* name, std::string_view text)
    : name(name), value(Tensor::String(text)) {}
Setting::Setting(const char* name, const Dims& list) : name(name), value(Tensor::Ints(list)) {}
Setting::Setting(const char* name, TensorView tensor) : name(name) {
  if (tensor) value = Tensor::Copy(tensor.type(), tensor.shape(), tensor.data());
}

std::list<Node> Composite::Expand(Model& model, const Node& node) {
  Node draft = node;
  while (draft.outputs.size() > 1 && draft.outputs.back() == nullptr) draft.outputs.pop_back();
  // A formula need not implement an output that nothing reads.
  for (Value*& output : draft.outputs) {
    if (output != nullptr && output->uses.empty()) output = nullptr;
  }
  return AtNode(node, [&] { return Write(model, draft, node.Label(), /*tries_rank=*/false); });
}

std::list<Node> Composite::Write(Model& model, const Node& node, const std::string& label,
                                 bool tries_rank) {
  Composite composite(model, node, label, tries_rank);
  try {
    kExpansions[RowOf(*node.schema)](composite);
  } catch (const UnknownRank& unknown) {
    const auto expand = [&](const Node& variant) {
      return Write(model, variant, label, /*tries_rank=*/true);
    };
    Node choice = SwitchOnRank(model, node, composite.InputBehind(unknown.value), expand);
    choice.origin = node.origin.empty() ? label : node.origin;
    return {std::move(choice)};
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != nullptr && !composite.is_returned_[i]) {
      Fail(TENON_UNSUPPORTED, "output ", i, " is not implemented");
    }
  }
  return std::move(composite.parts_);
}

Value* Composite::InputBehind(Value* value) const {
  std::vector<Value*> unranked = {value};
  const auto is_new = [&](Value* input) {
    return input != nullptr && !input->tensor.has_rank() &&
           std::ranges::count(unranked, input) == 0;
  };
  // The values in a node's graphs exist only once, so its formula cannot be written several times.
  for (size_t i = 0; i < unranked.size() && node_.branches.empty(); ++i) {
    if (std::ranges::count(node_.inputs, unranked[i]) != 0) return unranked[i];
    for (const Node& part : parts_) {
      if (std::ranges::count(part.outputs, unranked[i]) == 0) continue;
      std::ranges::copy_if(part.inputs, std::back_inserter(unranked), is_new);
    }
  }
  Fail(TENON_UNSUPPORTED, "the rank of \"", value->name, "\" must be known before the run");
}

// Inferring a part at once lets the formula ask for the types and the ranks of its results. Shapes
// that do not fit are reported later, when the part has its own turn, under the composite's label.
void Composite::Add(Node part) {
  part.name = node_.name;
  Node& added = parts_.emplace_back(std::move(part));
  Infer(model_, added, /*in_branch=*/!tries_rank_);
  added.origin = node_.origin.empty() ? label_ : node_.origin;
  if (tries_rank_ && added.Has(kComposite)) {
    std::list<Node> inner = Write(model_, added, label_, /*tries_rank=*/true);
    parts_.pop_back();
    parts_.splice(parts_.end(), inner);
  }
}

void Composite::Copy(Wire source, Value* target) {
  Add(Node("Identity", kLatestOpset, {source.value}, {target}));
}

void Composite::Return(Wire result, size_t output) {
  if (!wants(output)) return;
  Copy(result, node_.outputs[output]);
  is_returned_[output] = true;
}

Wire Composite::Op(std::string_view op, Wires inputs, Settings settings) {
  return Ops(op, inputs, settings, 1)[0];
}

std::vector<Wire> Composite::Ops(std::string_view op, std::span<const Wire> inputs,
                                 Settings settings, size_t outputs, int opset) {
  Node part(op, op.starts_with(kMicrosoftDomain) ? 1 : opset != 0 ? opset : kLatestOpset);
  for (const Wire& input : inputs) part.inputs.push_back(input.value);
  while (!part.inputs.empty() && part.inputs.back() == nullptr) part.inputs.pop_back();
  for (const Setting& setting : settings) {
    if (setting.value.has_rank()) {
      part.attribute_list.Set(setting.name, setting.value);
    } else {
      part.attribute_list.CopyFrom(node_.attribute_list, setting.name);
    }
  }
  const std::string stem = node_.output() != nullptr ? node_.output()->name : node_.op;
  std::vector<Wire> results;
  for (size_t i = 0; i < outputs; ++i) {
    results.push_back({this, model_.NewValue(Text(stem, "/", part.op, parts_.size()))});
    part.outputs.push_back(results.back().value);
  }
  Add(std::move(part));
  return results;
}

Wire Composite::Apply(std::string_view attribute, Wire argument) {
  const auto graph = std::ranges::find(node_.branches, attribute, &Graph::attribute);
  if (graph == node_.branches.end()) return argument;
  Require(graph->inputs.size() == 1 && graph->outputs.size() == 1, attribute,
          " should have one input and one output");
  Copy(argument, graph->inputs[0]);
  parts_.splice(parts_.end(), graph->nodes);
  return {this, graph->outputs[0]};
}

Wire Composite::Constant(Tensor contents) {
  return {this, model_.NewConstant(Text(node_.op, "/constant"), std::move(contents))};
}

Wire Composite::Constant(TensorView attribute) {
  Require(static_cast<bool>(attribute), "an attribute that it needs is missing");
  return Constant(Tensor::Copy(attribute.type(), attribute.shape(), attribute.data()));
}

Wire Composite::Scalar(double number, ElementType type) {
  if (type == kFloat32) return Constant(Tensor::Scalar(static_cast<float>(number)));
  if (type == kInt64) return Constant(Tensor::Scalar(static_cast<int64_t>(number)));
  return Cast(Constant(Tensor::Scalar(number)), type);
}

Wire Composite::Cast(Wire x, ElementType type) {
  return !x || x.type() == type || type == kUndefined ? x : Op("Cast", {x}, {{"to", int{type}}});
}

Wire Composite::Widened(Wire x) {
  return x && WiderType(x.type()) == kFloat32 ? Cast(x, kFloat32) : x;
}

Wire Composite::Sizes(Wire x, int64_t start, int64_t end) {
  return Op("Shape", {x}, {{"start", start}, {"end", end}});
}

Wire Composite::Iota(Wire count) {
  return Op("Range", {Like(0, count), Reshape(count, {}), Like(1, count)});
}

}  // namespace tenon::core
