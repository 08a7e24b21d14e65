#include "core/compiler/passes/widen.h"

#include <algorithm>

#include "core/schema/signature.h"

namespace tenon::core {
namespace {

// If an operator lets each input have its own float type, one float64 input widens all the others.
ElementType WideType(const Node& node, const Value* value) {
  const auto is_double = [](const Value* input) {
    return input != nullptr && input->type() == kFloat64;
  };
  const ElementType type = WiderType(value->type());
  const bool follows_double =
      node.Has(kMixesPrecisions) && std::ranges::any_of(node.inputs, is_double);
  return type == kFloat32 && follows_double ? kFloat64 : type;
}

bool IsNarrow(const Node& node, const Value* value) {
  return value != nullptr && WideType(node, value) != value->type();
}

Node CastNode(const Node& owner, Value* from, Value* to) {
  Node cast("Cast", kLatestOpset, {from}, {to});
  cast.name = owner.name;
  cast.attribute_list.SetInt("to", to->type());
  cast.attribute_list.SetInt("saturate", 0);  // An infinity must stay an infinity.
  return cast;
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
  return !node.schema->is_custom() && !node.Has(kRunsOnHost | kTypeSpecific) &&
         (std::ranges::any_of(node.inputs, is_narrow) ||
          std::ranges::any_of(node.outputs, is_narrow));
}

bool Widener::FollowsWideNodes(const Node& node) {
  if (!keeps_results_wide_ || !node.Has(kView | kRearranges | kMoves) ||
      !IsNarrow(node, node.output()) || WiderType(node.output()->type()) != kFloat32) {
    return false;
  }
  bool has_wide_input = false;
  bool has_narrow_input = false;
  for (const Value* input : node.inputs) {
    if (!IsNarrow(node, input) || input->is_constant()) continue;
    const Value* twin = unrounded_[input];
    const bool is_wide = (twin != nullptr && !twin->uses.empty()) || joined_.contains(input);
    (is_wide ? has_wide_input : has_narrow_input) = true;
  }
  if (has_wide_input && has_narrow_input) joined_.insert(node.output());
  return has_wide_input && !has_narrow_input;
}

std::list<Node> Widener::Widen(const Node& node) {
  const auto new_twin = [&](const Value* narrow) {
    Value* twin = model_.NewValue(Text(narrow->name, "/wide"), Tensor(WideType(node, narrow)));
    twin->stands_for = narrow->type();
    return twin;
  };
  // A twin that has lost all its uses is no longer part of the model.
  const auto is_usable = [&](const Value* twin, const Value* narrow) {
    return twin != nullptr && !twin->uses.empty() && twin->type() == WideType(node, narrow);
  };
  // An operator may see an unrounded input only if that cannot change its result by much.
  const bool takes_unrounded = IsNarrow(node, node.output()) && !node.Has(kDiscontinuous);

  std::list<Node> nodes = {node};
  Node& wide = nodes.front();
  if (wide.Has(kClamps) && wide.schema->HasAttribute("min")) KeepRange(wide);
  for (Value*& input : wide.inputs) {
    if (!IsNarrow(node, input)) continue;
    if (takes_unrounded && is_usable(unrounded_[input], input)) {
      input = unrounded_[input];
      continue;
    }
    Value*& converted = converted_[input];
    // Readers share a twin, so that patterns see one value, unless it lies in another branch.
    const bool is_shared =
        is_usable(converted, input) && (converted->is_constant() || converted->graph == node.graph);
    if (!is_shared && (converted == nullptr || std::ranges::count(wide.inputs, converted) == 0)) {
      converted = new_twin(input);
      nodes.push_front(CastNode(node, input, converted));
    }
    input = converted;
  }
  for (Value*& output : wide.outputs) {
    if (!IsNarrow(node, output)) continue;
    Value* twin = new_twin(output);
    nodes.push_back(CastNode(node, twin, output));
    if (keeps_results_wide_) unrounded_[output] = twin;
    output = twin;
  }
  // An attribute that gives an output's type, such as `dtype`, is widened too.
  for (const Parameter& output : Outputs(node.schema->signature)) {
    if (!output.type.starts_with('@')) continue;
    const std::string_view name = output.type.substr(1, output.type.find('|') - 1);
    const auto type = static_cast<ElementType>(node.attributes().Int(name, 0));
    wide.attribute_list.SetInt(name, WiderType(type));
  }
  return nodes;
}

}  // namespace tenon::core
