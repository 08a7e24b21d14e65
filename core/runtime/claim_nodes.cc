#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <memory>
#include <new>
#include <ranges>
#include <unordered_set>

#include "core/ops/left_out.h"
#include "core/runtime/placement.h"

namespace tenon::core {
namespace {

bool CouldBeShape(const Value* value) {
  const Tensor& tensor = value->tensor;
  return tensor.has_rank() ? tensor.rank() <= 1 || (tensor.type() == kInt64 && tensor.has_size())
                           : tensor.type() == kInt64;
}

// How many nodes have each problem.
using Problems = std::map<std::string, int>;

class Claimer {
 public:
  Claimer(Model& model, const Providers& providers) : model_(model), providers_(providers) {}

  // Finds the values that decide shapes, and the arithmetic that feeds them.
  void MarkShapeValues(const Graph& graph) {
    for (const Node& node : graph.nodes | std::views::reverse) {
      for (const Graph& branch : node.branches) MarkShapeValues(branch);
      if (node.rule == nullptr) continue;
      const bool feeds_shapes = DecidesShapes(node) && node.rule->trait != Trait::kMeasure;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Value* input = node.inputs[i];
        if (input != nullptr &&
            (node.rule->is_shape_input(i) || (feeds_shapes && CouldBeShape(input)))) {
          shape_values_.insert(input);
        }
      }
    }
  }

  void Claim(Graph& graph) {
    for (auto node = graph.nodes.begin(); node != graph.nodes.end();) {
      for (Graph& branch : node->branches) Claim(branch);
      // A part that has returned takes over from the fused node, which is gone.
      for (Value* output : node->outputs) {
        if (output != nullptr) output->producer = &*node;
      }
      const bool is_taken = Offer(*node);
      if (!node->parts.empty()) model_.Record(node->op, *node, is_taken ? "" : Reasons(*node));
      if (is_taken || node->parts.empty()) {
        node->parts.clear();
        Check(*node++);
        continue;
      }
      graph.nodes.insert(std::next(node), node->parts.begin(), node->parts.end());
      node = graph.nodes.erase(node);
    }
  }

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
  bool DecidesShapes(const Node& node) const {
    return std::ranges::any_of(node.outputs,
                               [&](const Value* output) { return shape_values_.contains(output); });
  }

  std::optional<std::string> Decline(const Provider& provider, const Node& node) const {
    if (std::optional<std::string> reason = provider.Decline(BoundNode(node))) return reason;
    if (DecidesShapes(node)) {
      if (provider.has_device() || provider.compiles_subgraphs()) {
        return "shape arithmetic stays on the host";
      }
    } else if (&provider == providers_.cpu && providers_.cpu_only_for_shapes) {
      return "fallback is turned off";
    }
    if (provider.compiles_subgraphs() && node.rule->trait == Trait::kDataSized) {
      return "a shape that depends on the data cannot be inside a subgraph";
    }
    return std::nullopt;
  }

  // Makes sparse weights dense if the provider then takes the node. It is asked about zeros first,
  // whose pages cost no memory, so that a refusal does not either.
  std::optional<std::string> OfferDense(const Provider& provider, const Node& node,
                                        Tensor& weights) const {
    if (weights.bytes() > Tensor::kMostDensifiedBytes) {
      return "the sparse weights would have to be made dense, which is past the limit of 2 GB";
    }
    const Tensor sparse = weights;
    const std::unique_ptr<void, decltype(&std::free)> zeros(std::calloc(weights.bytes() + 1, 1),
                                                            std::free);
    if (!zeros) throw std::bad_alloc();
    weights.Attach({zeros.get()});
    std::optional<std::string> reason = Decline(provider, node);
    weights = sparse;
    if (reason) return reason;
    weights.CopyToHeap();
    reason = Decline(provider, node);
    if (reason) weights = sparse;
    return reason;
  }

  // False if nobody takes the node, or a provider would rather have some of its parts.
  bool Offer(Node& node) const {
    if (node.rule == nullptr) return false;
    if (node.provider != nullptr) return true;
    const Trait trait = node.rule->trait;
    if (node.rule->runs_on_host() && trait != Trait::kView) return true;
    for (const std::unique_ptr<Provider>& provider : providers_.all) {
      if (trait == Trait::kView) {
        // A view joins the subgraph that makes its input, so as not to cut it in two.
        const Node* source = node.input(0)->local_producer();
        if (source == nullptr || source->provider != provider.get() ||
            !provider->compiles_subgraphs()) {
          continue;
        }
      }
      std::optional<std::string> reason = Decline(*provider, node);
      if (reason && node.input(1) != nullptr && node.input(1)->tensor.is_sparse()) {
        reason = OfferDense(*provider, node, node.input(1)->tensor);
      }
      if (!reason) {
        node.provider = provider.get();
        return true;
      }
      node.refusals.push_back({provider->name(), *std::move(reason)});
      if (std::ranges::any_of(node.parts,
                              [&](const Node& part) { return !Decline(*provider, part); })) {
        return false;
      }
    }
    return trait == Trait::kView;
  }

  std::string WhyNoRule(const Node& node) const {
    for (const std::unique_ptr<Provider>& provider : providers_.all) {
      if (!provider->Lists(node)) continue;
      return Text("not implemented; ", provider->name(),
                  " lists it, but for other opsets or without a shape rule (`infer`)");
    }
    return "not implemented";
  }

  std::string Reasons(const Node& node) const {
    std::string reasons = node.rule == nullptr ? WhyNoRule(node) : "";
    for (const Refusal& refusal : node.refusals) {
      reasons += Text(reasons.empty() ? "" : "; ", refusal.provider, ": ", refusal.reason);
    }
    return reasons;
  }

  void Check(const Node& node) {
    if (node.provider != nullptr || (node.rule != nullptr && node.rule->runs_on_host())) return;
    const bool is_left_out = left_out_.Add(node);
    const std::string reasons =
        is_left_out && node.rule == nullptr ? "left out of this build" : Reasons(node);
    const auto is_untyped = [](const Value* value) {
      return value != nullptr && value->type() == kUndefined;
    };
    const bool is_consequence =
        node.rule != nullptr && std::ranges::any_of(node.inputs, is_untyped);
    Problems& problems = is_consequence ? untyped_ : leftovers_;
    ++problems[Text(node.QualifiedOp(), ", opset ", node.opset, ": ", reasons)];
  }

  Model& model_;
  const Providers& providers_;
  std::unordered_set<const Value*> shape_values_;
  Problems leftovers_;
  Problems untyped_;  // Nodes that follow something unknown.
  LeftOut left_out_;
};

}  // namespace

size_t FirstTaker(const Providers& providers, const Node& node) {
  const BoundNode bound(node);
  const auto takes = [&](const auto& provider) { return !provider->Decline(bound); };
  return std::ranges::find_if(providers.all, takes) - providers.all.begin();
}

void ClaimNodes(Model& model, const Providers& providers) {
  Claimer claimer(model, providers);
  claimer.MarkShapeValues(model.graph);
  claimer.Claim(model.graph);
  const std::string missing = claimer.Leftovers();
  if (!missing.empty()) {
    Fail(TENON_UNSUPPORTED, "the model needs what no provider offers:", missing);
  }
  model.Sweep();
}

}  // namespace tenon::core
