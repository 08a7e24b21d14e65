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

bool WantsAnyMember(const Provider& provider, const QuantizedGroup& group) {
  const auto is_wanted = [&](const Node* node) {
    return node != nullptr && !provider.Decline(node->Bind());
  };
  return is_wanted(group.centre) || is_wanted(group.quantize) ||
         std::ranges::any_of(group.dequantizes, is_wanted) ||
         std::ranges::any_of(group.centre->parts,
                             [&](const Node& part) { return is_wanted(&part); });
}

}  // namespace

// The first provider that accepts the group gets it, unless an earlier one wants any of its nodes.
Proposal OfferQuantizedGroup(const Match& match) {
  const auto group = QuantizedGroup::Find(match, /*may_have_clamp=*/false);
  std::optional<Node> whole = group ? AsOneNode(*group) : std::nullopt;
  if (!group || !whole) return std::nullopt;
  for (const auto& provider : match.providers().all()) {
    std::optional<std::string> reason = provider->Decline(whole->Bind());
    if (!reason) {
      whole->provider = provider.get();
      return Patch::Of(*std::move(whole), group->absorbed());
    }
    if (provider->Lists(*whole)) {
      group->centre->self->refusals.push_back(
          {Text(provider->name(), " as a quantized group"), *std::move(reason)});
    }
    if (WantsAnyMember(*provider, *group)) break;
  }
  return std::nullopt;
}

}  // namespace tenon::core
