// Offers a quantized group to the providers as one node of the domain tenon.quantized. That node is
// the group's centre, applied to the quantized tensors, under the centre's own shape rule. The
// scales and the zero points become attributes, so that they are at hand at every stage and on
// every device.

#include <algorithm>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/compiler/rewrites/quantized_group.h"

namespace tenon::core {
namespace {

// Copies the parameters of a QuantizeLinear or DequantizeLinear into attributes whose names start
// with `operand`. Returns false if they are not constants.
bool AddParameters(Node& whole, const std::string& operand, const Node& source) {
  for (const size_t index : {1, 2}) {
    const Value* parameter = source.input(index);
    if (parameter == nullptr) continue;
    if (!parameter->is_constant()) return false;
    whole.attribute_list.Set(operand + (index == 1 ? ".scale" : ".zero_point"), parameter->tensor);
  }
  whole.attribute_list.SetInt(operand + ".axis", source.attributes().Int("axis"));
  whole.attribute_list.SetInt(operand + ".block_size", source.attributes().Int("block_size"));
  return true;
}

std::optional<Node> AsOneNode(const QuantizedGroup& group) {
  Node whole = *group.centre;
  whole.domain = kQuantizedDomain;
  whole.outputs = group.quantize->outputs;
  whole.parts.clear();
  for (size_t i = 0; i < whole.inputs.size(); ++i) {
    const Node* dequantize = group.dequantize(i);
    if (dequantize == nullptr) continue;
    if (!AddParameters(whole, Text("input", i), *dequantize)) return std::nullopt;
    whole.inputs[i] = dequantize->input(0);
  }
  if (!AddParameters(whole, "output", *group.quantize)) return std::nullopt;
  return whole;
}

// The nodes that return if the provider later drops the group from a subgraph. The originals of the
// DequantizeLinear nodes may be gone by then, so the group has copies with values of their own.
std::vector<Node> PartsOf(const QuantizedGroup& group, Model& model) {
  std::vector<Node> parts;
  Node centre = *group.centre;
  for (size_t i = 0; i < centre.inputs.size(); ++i) {
    if (group.dequantize(i) == nullptr || centre.inputs[i] != group.dequantize(i)->output()) {
      continue;
    }
    Value* original = centre.inputs[i];
    Value* copy = model.NewValue(original->name, original->tensor);
    parts.emplace_back(*group.dequantize(i)).outputs = {copy};
    std::ranges::replace(centre.inputs, original, copy);
    for (Node& inner : centre.parts) std::ranges::replace(inner.inputs, original, copy);
  }
  parts.push_back(std::move(centre));
  if (group.clamp != nullptr) parts.push_back(*group.clamp);
  parts.push_back(*group.quantize);
  return parts;
}

bool WantsAnyMember(const Provider& provider, const QuantizedGroup& group) {
  const auto is_wanted = [&](const Node* node) {
    return node != nullptr && !provider.Decline(node->Bind());
  };
  return is_wanted(group.centre) || is_wanted(group.clamp) || is_wanted(group.quantize) ||
         std::ranges::any_of(group.dequantizes, is_wanted) ||
         std::ranges::any_of(group.centre->parts,
                             [&](const Node& part) { return is_wanted(&part); });
}

// The first provider that accepts the group gets it, unless an earlier one wants any of its nodes.
Proposal Offer(const Match& match, const QuantizedGroup& group) {
  std::optional<Node> whole = AsOneNode(group);
  if (!whole) return std::nullopt;
  const auto bounds = group.clamp != nullptr ? group.QuantizedBounds() : std::nullopt;
  if (group.clamp != nullptr && !bounds) return std::nullopt;
  // A clamp that only repeats what saturation does needs nothing of the provider.
  const bool clamps = bounds && !bounds->is_whole_range();
  if (clamps) {
    whole->attribute_list.SetInt("output.min", static_cast<int64_t>(bounds->lower));
    whole->attribute_list.SetInt("output.max", static_cast<int64_t>(bounds->upper));
  }
  for (const auto& provider : match.providers().all()) {
    std::optional<std::string> reason = provider->Decline(whole->Bind());
    if (!reason && clamps && !provider->Has(TENON_CLAMPS_QUANTIZED_GROUPS)) {
      reason = "it ends in a clamp, and the provider lacks TENON_CLAMPS_QUANTIZED_GROUPS";
    }
    if (!reason) {
      whole->provider = provider.get();
      if (provider->chooses_subgraphs()) whole->parts = PartsOf(group, match.model());
      return Patch::Of(*std::move(whole), group.absorbed());
    }
    if (provider->Lists(*whole)) {
      group.centre->self->refusals.push_back(
          {Text(provider->name(), kAsQuantizedGroup), *std::move(reason)});
    }
    if (WantsAnyMember(*provider, group)) break;
  }
  return std::nullopt;
}

}  // namespace

// A Relu or a Clip belongs to the group of the node before it, or else is a group's centre itself.
Proposal OfferQuantizedGroup(const Match& match) {
  auto group = QuantizedGroup::Find(match, /*may_have_clamp=*/true);
  if (group) {
    Proposal patch = Offer(match, *group);
    if (patch || group->clamp == nullptr) return patch;
  }
  group = QuantizedGroup::Find(match, /*may_have_clamp=*/false);
  return group ? Offer(match, *group) : std::nullopt;
}

}  // namespace tenon::core
