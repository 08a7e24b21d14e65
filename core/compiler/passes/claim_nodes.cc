// Offers each node to the providers in turn, and explains what none of them takes.

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <memory>
#include <new>
#include <ranges>
#include <unordered_set>

#include "core/compiler/ir/patch.h"
#include "core/compiler/passes/left_out.h"
#include "core/compiler/passes/placement.h"

namespace tenon::core {
namespace {

// Whether a value is small enough to be a shape, or a part of one.
bool CouldBeShape(const Value* value) {
  const Tensor& tensor = value->tensor;
  return tensor.has_rank() ? tensor.rank() <= 1 || (tensor.type() == kInt64 && tensor.has_size())
                           : tensor.type() == kInt64;
}

// For each description of a problem, the number of nodes that have it.
using Problems = std::map<std::string, int>;

class Claimer {
 public:
  Claimer(Model& model, const Providers& providers) : model_(model), providers_(providers) {}

  // Finds the values that decide shapes, and the arithmetic that feeds them.
  void MarkShapeValues(const Graph& graph) {
    for (const Node& node : graph.nodes | std::views::reverse) {
      for (const Graph& branch : node.branches) MarkShapeValues(branch);
      if (node.schema == nullptr) continue;
      const bool feeds_shapes = DecidesShapes(node) && !node.Has(kMeasure);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Value* input = node.inputs[i];
        if (input != nullptr &&
            (node.schema->IsShapeInput(i) || (feeds_shapes && CouldBeShape(input)))) {
          shape_values_.insert(input);
        }
      }
    }
  }

  void Claim(Graph& graph) {
    for (Node& node : graph.nodes) {
      for (Graph& branch : node.branches) Claim(branch);
    }
    do {
      OfferAll(graph);
    } while (ProposeSubgraphs(graph));
    for (Node& node : graph.nodes) {
      if (!node.parts.empty() && node.domain != kQuantizedDomain) {
        model_.fusions.push_back({Text(node.made_by), node.Name(), ""});
      }
      node.parts.clear();
      NoteIfLeftOver(node);
    }
  }

  // Lists all that cannot run, with a line break before each item. Empty if everything can.
  std::string Leftovers() const {
    std::string list;
    for (const std::string& item : model_.unsupported) {
      list += Text("\n  ", item, ": not implemented");
    }
    const bool has_cause = !leftovers_.empty() || !list.empty();
    for (const auto& [problem, count] : has_cause ? leftovers_ : untyped_) {
      list += Text("\n  ", problem, count > 1 ? Text(" (", count, " nodes)") : "");
    }
    return list + left_out_.Advice();
  }

 private:
  void OfferAll(Graph& graph) {
    for (auto node = graph.nodes.begin(); node != graph.nodes.end();) {
      if (Offer(*node) || node->parts.empty()) {
        node++->first_provider = providers_.all().size();
        continue;
      }
      model_.fusions.push_back({Text(node->made_by), node->Name(), Reasons(*node)});
      // A provider that has dropped the whole from a subgraph does not get the parts instead.
      for (Node& part : node->parts) {
        part.first_provider = node->first_provider;
        if (part.first_provider > 0) part.refusals.push_back(node->refusals[0]);
      }
      node = ApplyPatch(*node, {{node->parts.begin(), node->parts.end()}}).begin;
    }
  }

  // Shows each provider that asks for it the subgraphs that it would get now. Returns whether one
  // has declined a node or split a subgraph. Subgraphs only ever shrink, so that comes to an end.
  bool ProposeSubgraphs(Graph& graph) {
    const auto chooses = [](const Node& node) {
      return node.provider != nullptr && node.provider->chooses_subgraphs();
    };
    if (std::ranges::none_of(graph.nodes, chooses)) return false;
    bool has_changed = false;
    for (const std::vector<const Node*>& members : FindSubgraphs(graph)) {
      if (!chooses(*members[0])) continue;
      const Provider& provider = *members[0]->provider;
      const Node whole = Enclose(kSubgraphSchema, members);
      std::vector<int32_t> parts(members.size());
      const std::optional<std::string> reason = provider.Choose(whole.Bind(), parts);
      for (size_t i = 0; i < members.size(); ++i) {
        Node& node = *members[i]->self;
        const bool is_declined = reason || parts[i] < 0;
        has_changed = has_changed || is_declined || parts[i] != parts[0];
        const size_t first_alike = std::ranges::find(parts, parts[i]) - parts.begin();
        node.subgraph = first_alike == i ? ++subgraphs_ : members[first_alike]->subgraph;
        if (!is_declined) continue;
        node.refusals.insert(
            node.refusals.begin(),
            {provider.name(), reason.value_or("it was trimmed from its subgraph")});
        node.provider = nullptr;
        node.first_provider = providers_.PositionOf(&provider) + 1;
        node.subgraph = 0;
      }
    }
    return has_changed;
  }

  bool DecidesShapes(const Node& node) const {
    return std::ranges::any_of(node.outputs,
                               [&](const Value* output) { return shape_values_.contains(output); });
  }

  // The provider's reason for declining a node, or the host's reason for withholding it.
  std::optional<std::string> Decline(const Provider& provider, const Node& node) const {
    if (std::optional<std::string> reason = provider.Decline(node.Bind())) return reason;
    if (DecidesShapes(node)) {
      if (provider.has_device() || provider.compiles_subgraphs()) {
        return "shape arithmetic stays on the host";
      }
    } else if (&provider == &providers_.cpu() && providers_.is_cpu_only_for_shapes()) {
      return "fallback is turned off";
    }
    if (provider.compiles_subgraphs() && node.Has(kDataSized)) {
      return "a shape that depends on the data cannot be inside a subgraph";
    }
    return std::nullopt;
  }

  // Makes encoded weights dense if the provider then takes the node. The provider is first asked
  // about weights of zeros, whose untouched pages take no memory, so that a refusal costs none.
  std::optional<std::string> OfferDense(const Provider& provider, const Node& node,
                                        Tensor& weights) const {
    if (weights.is_sparse() && weights.bytes() > Tensor::kMostDensifiedBytes) {
      return "the sparse weights would have to be made dense, which is past the limit of 2 GB";
    }
    const Tensor encoded = weights;
    const std::unique_ptr<void, decltype(&std::free)> zeros(std::calloc(weights.bytes() + 1, 1),
                                                            std::free);
    if (!zeros) throw std::bad_alloc();
    weights.Attach({zeros.get()});
    std::optional<std::string> reason = Decline(provider, node);
    weights = encoded;
    if (reason) return reason;
    weights.CopyToHeap();
    reason = Decline(provider, node);
    if (reason) weights = encoded;
    return reason;
  }

  // Gives a node to the first provider that takes it. Returns false if the node cannot run as it
  // is, or if a provider declines a fusion but wants one of its parts.
  bool Offer(Node& node) const {
    if (node.schema == nullptr) return false;
    if (node.provider != nullptr) return true;
    if (node.Has(kRunsOnHost) && !node.Has(kView)) return true;
    for (const auto& provider : std::span(providers_.all()).subspan(node.first_provider)) {
      if (node.Has(kView)) {
        // A view joins the subgraph that makes its input, so as not to cut it in two.
        const Node* source = node.input(0)->graph == node.graph ? node.input(0)->producer : nullptr;
        if (source == nullptr || source->provider != provider.get() ||
            !provider->compiles_subgraphs()) {
          continue;
        }
      }
      std::optional<std::string> reason = Decline(*provider, node);
      if (reason && node.input(1) != nullptr && node.input(1)->tensor.is_encoded()) {
        reason = OfferDense(*provider, node, node.input(1)->tensor);
      }
      if (!reason) {
        node.provider = provider.get();
        if (node.Has(kView)) node.subgraph = node.input(0)->producer->subgraph;
        return true;
      }
      node.refusals.push_back({provider->name(), *std::move(reason)});
      if (std::ranges::any_of(node.parts,
                              [&](const Node& part) { return !Decline(*provider, part); })) {
        return false;
      }
    }
    return node.Has(kView);
  }

  std::string WhyUnknown(const Node& node) const {
    for (const auto& provider : providers_.all()) {
      if (!provider->Lists(node)) continue;
      return Text("not implemented; ", provider->name(),
                  " lists it, but for other opsets or without a shape rule (`infer`)");
    }
    return "not implemented";
  }

  std::string Reasons(const Node& node) const {
    std::string reasons = node.schema == nullptr ? WhyUnknown(node) : "";
    for (const Refusal& refusal : node.refusals) {
      reasons += Text(reasons.empty() ? "" : "; ", refusal.provider, ": ", refusal.reason);
    }
    return reasons;
  }

  void NoteIfLeftOver(const Node& node) {
    if (node.provider != nullptr || node.Has(kRunsOnHost)) return;
    const bool is_left_out = left_out_.Add(node);
    const std::string reasons =
        is_left_out && node.schema == nullptr ? "left out of this build" : Reasons(node);
    const auto is_untyped = [](const Value* value) {
      return value != nullptr && value->type() == kUndefined;
    };
    const bool is_consequence =
        node.schema != nullptr && std::ranges::any_of(node.inputs, is_untyped);
    Problems& problems = is_consequence ? untyped_ : leftovers_;
    ++problems[Text(node.QualifiedOp(), ", opset ", node.opset, ": ", reasons)];
  }

  Model& model_;
  const Providers& providers_;
  std::unordered_set<const Value*> shape_values_;
  Problems leftovers_;
  Problems untyped_;  // The nodes that fail only because an earlier operator is unknown.
  LeftOut left_out_;
  int subgraphs_ = 0;  // The last number that Node::subgraph has got.
};

}  // namespace

void ClaimNodes(Model& model, const Providers& providers) {
  Claimer claimer(model, providers);
  NumberNodes(model.graph);
  claimer.MarkShapeValues(model.graph);
  claimer.Claim(model.graph);
  const std::string missing = claimer.Leftovers();
  if (!missing.empty()) {
    Fail(TENON_UNSUPPORTED, "the model needs what no provider offers:", missing);
  }
}

}  // namespace tenon::core
