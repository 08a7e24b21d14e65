// A group becomes its operator on the quantized tensors, under that operator's own shape rule. The
// scales and zero points become attributes, so they are at hand at every stage and on every device.

#include <algorithm>
#include <optional>

#include "core/ops/parameters.h"
#include "core/optimize/rewrites.h"
#include "core/runtime/placement.h"
#include "op_reduction/omissions.h"

namespace tenon::core {
namespace {

// Copies the parameters of a QuantizeLinear or DequantizeLinear, if they are constants.
bool AddParameters(Node& group, const std::string& operand, const Node& source) {
  for (const size_t index : {1, 2}) {
    const Value* parameter = source.input(index);
    if (parameter == nullptr) continue;
    if (!parameter->is_constant()) return false;
    group.attribute_list.Set(operand + (index == 1 ? ".scale" : ".zero_point"), parameter->tensor);
  }
  group.attribute_list.SetInt(operand + ".axis", source.attributes().Int("axis", 1));
  group.attribute_list.SetInt(operand + ".block_size", source.attributes().Int("block_size", 0));
  return true;
}

// Also lists the nodes that the group stands for.
std::optional<Node> MakeGroup(const Node& quantize, std::vector<const Node*>& members) {
  const Node* centre = quantize.input(0)->local_producer();
  if (centre == nullptr || centre->rule == nullptr || !centre->domain.empty() ||
      (centre->rule->runs_on_host() && centre->rule->trait != Trait::kView) ||
      !centre->has_one_output() || centre->output()->readers != 1) {
    return std::nullopt;
  }
  Node group = *centre;
  group.domain = kQuantizedDomain;
  group.outputs = quantize.outputs;
  group.parts.clear();
  members = {centre, &quantize};
  for (size_t i = 0; i < group.inputs.size(); ++i) {
    if (group.inputs[i] == nullptr || centre->rule->is_shape_input(i)) continue;
    const Node* dequantize = MadeBy(group.inputs[i], "DequantizeLinear");
    if (dequantize == nullptr) continue;
    if (!AddParameters(group, Text("input", i), *dequantize)) return std::nullopt;
    group.inputs[i] = dequantize->input(0);
    members.push_back(dequantize);
  }
  if (members.size() == 2 || !AddParameters(group, "output", quantize)) return std::nullopt;
  for (const Node& part : centre->parts) members.push_back(&part);
  return group;
}

void Offer(Node& quantize, const Providers& providers) {
  std::vector<const Node*> members;
  std::optional<Node> group = MakeGroup(quantize, members);
  if (!group) return;
  for (const std::unique_ptr<Provider>& provider : providers.all) {
    std::optional<std::string> reason = provider->Decline(BoundNode(*group));
    if (!reason) {
      group->provider = provider.get();
      quantize = *std::move(group);
      return;
    }
    if (provider->Lists(*group)) {
      quantize.input(0)->producer->refusals.push_back(
          {Text(provider->name(), " as a quantized group"), *std::move(reason)});
    }
    const auto is_wanted = [&](const Node* node) { return !provider->Decline(BoundNode(*node)); };
    if (std::ranges::any_of(members, is_wanted)) return;
  }
}

}  // namespace

void ClaimQuantizedGroups(Model& model, const Providers& providers) {
  // This lets a reduced build drop the rest of the file.
  constexpr TypeSet kKept = reduction::KeptTypes(kOnnxDomain, "QuantizeLinear", kLatestOpset).data;
  if (kKept == TypeSet{}) return;
  ForEachNode(model.graph, [&](Node& node) {
    if (node.rule != nullptr && node.Is("QuantizeLinear")) Offer(node, providers);
  });
  model.Sweep();
}

}  // namespace tenon::core
