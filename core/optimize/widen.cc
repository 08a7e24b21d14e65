#include "core/optimize/widen.h"

#include <algorithm>

#include "core/ops/infer.h"
#include "core/ops/parameters.h"
#include "core/ops/rule.h"
#include "core/ops/widening.h"

namespace tenon::core {
namespace {

// These let each operand have its own float type.
bool MixesPrecisions(const Node& node) {
  return (node.Is("Attention") || node.Is("BatchNormalization") || node.Is("RMSNormalization")) &&
         std::ranges::any_of(node.inputs, [](const Value* input) {
           return input != nullptr && input->type() == kFloat64;
         });
}

ElementType WideType(const Node& node, const Value* value) {
  const ElementType type = Wider(value->type());
  return type == kFloat32 && MixesPrecisions(node) ? kFloat64 : type;
}

bool IsNarrow(const Node& node, const Value* value) {
  return value != nullptr && WideType(node, value) != value->type();
}

// Whether a last-bit difference in an input stays one.
bool IsContinuous(const Node& node) {
  constexpr std::string_view kJumping[] = {"Ceil",  "Floor",           "Mod",  "Round", "Sign",
                                           "Range", "ThresholdedRelu", "TopK", "Unique"};
  return IsNarrow(node, node.output()) && std::ranges::count(kJumping, node.op) == 0;
}

Node Cast(const Node& owner, Value* from, Value* to) {
  Node cast = {
      .name = owner.name, .op = "Cast", .opset = kLatestOpset, .inputs = {from}, .outputs = {to}};
  cast.attribute_list.SetInt("to", to->type());
  cast.attribute_list.SetInt("saturate", 0);  // An infinity that was moved is one still.
  return WithRule(std::move(cast));
}

// A Clip without a bound stops at the end of its own type's range, and not of the wider type's.
// Kernels read the old attributes wherever an input is left out.
void KeepRange(Node& clip) {
  const float largest = LargestFinite(clip.input(0)->type());
  if (!clip.attributes().Find("min")) clip.attribute_list.SetFloat("min", -largest);
  if (!clip.attributes().Find("max")) clip.attribute_list.SetFloat("max", largest);
}

}  // namespace

bool Widener::Applies(const Node& node) {
  const auto is_narrow = [&](const Value* value) { return IsNarrow(node, value); };
  return node.rule != nullptr && !node.rule->signature.empty() && !node.rule->runs_on_host() &&
         MayBeWidened(node.op) &&
         (std::ranges::any_of(node.inputs, is_narrow) ||
          std::ranges::any_of(node.outputs, is_narrow));
}

std::list<Node> Widener::Widen(const Node& node) {
  const auto twin = [&](const Value* narrow) {
    Value* wide = model_.NewValue(Text(narrow->name, "/wide"), Tensor(WideType(node, narrow)));
    wide->readers = narrow->readers;
    return wide;
  };
  std::list<Node> nodes = {node};
  Node& wide = nodes.front();
  if (wide.Is("Clip")) KeepRange(wide);
  for (Value*& input : wide.inputs) {
    if (!IsNarrow(node, input)) continue;
    if (IsContinuous(node) && unrounded_.contains(input) &&
        unrounded_[input]->type() == WideType(node, input)) {
      input = unrounded_[input];
      continue;
    }
    // Only a constant is within reach of every branch.
    Value*& converted = converted_[input];
    if (converted == nullptr || converted->type() != WideType(node, input) ||
        (!converted->is_constant() && std::ranges::count(wide.inputs, converted) == 0)) {
      converted = twin(input);
      nodes.push_front(Cast(node, input, converted));
    }
    input = converted;
  }
  for (Value*& output : wide.outputs) {
    if (!IsNarrow(node, output)) continue;
    nodes.push_back(Cast(node, twin(output), output));
    if (chains_) unrounded_[output] = nodes.back().input(0);
    output = nodes.back().input(0);
  }
  for (const Parameter& output : Outputs(node.rule->signature)) {
    if (!output.type.starts_with('@')) continue;
    const std::string_view name = output.type.substr(1, output.type.find('|') - 1);
    wide.attribute_list.SetInt(name,
                               Wider(static_cast<ElementType>(node.attributes().Int(name, 0))));
  }
  for (Node& made : nodes) {
    for (Value* output : made.outputs) {
      if (output != nullptr) output->producer = &made;
    }
  }
  return nodes;
}

}  // namespace tenon::core
