#include "core/compiler/passes/propagate.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <string>
#include <unordered_map>
#include <utility>

#include "core/compiler/composites/composite.h"
#include "core/compiler/passes/fold_constants.h"
#include "core/compiler/passes/infer.h"
#include "core/compiler/passes/widen.h"
#include "core/schema/omissions.h"

namespace tenon::core {
namespace {

constexpr bool kHasComposites = 0
#define OPERATOR(...)
#define HOSTED(...)
#define COMPOSITE(...) +1  // NOLINT(bugprone-macro-parentheses)
#include "kept/contrib_ops/operators.def"
#include "kept/core/schema/operators.def"
#undef OPERATOR
#undef HOSTED
#undef COMPOSITE
                                > 0;

class Propagator {
 public:
  Propagator(Model& model, const Providers* providers, Rewriter* rewriter)
      : model_(model),
        providers_(providers),
        rewriter_(rewriter),
        folder_(model, providers != nullptr && providers->all().front().get() == &providers->cpu()),
        widener_(model, /*keeps_results_wide=*/rewriter != nullptr) {}

  void Run(Graph& graph, bool is_trial) {
    const auto run_body = [&](Graph& body, bool on_trial) { Run(body, is_trial || on_trial); };
    const BodyPass pass = {run_body, is_trial};
    KnownSizes known;
    for (auto node = graph.nodes.begin(); node != graph.nodes.end();) {
      DensifyInputs(*node);
      if (node->schema == nullptr) {
        for (Graph& branch : node->branches) run_body(branch, false);
      }
      Infer(model_, *node, /*in_branch=*/graph.owner != nullptr, &pass);
      if (is_trial || node->schema == nullptr) {
        ++node;
      } else if (std::optional<Patch> patch = Substitute(*node)) {
        node = ApplyPatch(*node, *std::move(patch)).begin;  // The new nodes get their own turn.
      } else {
        node = rewriter_ != nullptr ? Simplify(*node, known) : std::next(node);
      }
    }
    for (Value* output : graph.outputs) {
      if (output->tensor.is_encoded()) output->tensor.CopyToHeap();
    }
  }

 private:
  // The first value in a graph that holds each list of sizes.
  using KnownSizes = std::unordered_map<std::string, Value*>;

  // The patch that replaces a node that cannot run as it is. The constant conditions let a reduced
  // build drop the code that it has no use for.
  std::optional<Patch> Substitute(const Node& node) {
    if (kHasComposites && node.Has(kComposite)) return Patch{Composite::Expand(model_, node)};
    if (!reduction::KeepsOperator("Cast") || providers_ == nullptr) return std::nullopt;
    const bool may_follow = widener_.FollowsWideNodes(node);
    if (!may_follow && !Widener::Applies(node)) return std::nullopt;
    const size_t taker = providers_->FirstTaker(node.Bind());
    if (taker == providers_->all().size() ||
        (may_follow && providers_->all()[taker].get() == &providers_->cpu())) {
      return Patch{widener_.Widen(node)};
    }
    return std::nullopt;
  }

  // An encoded constant stays encoded only as the weights of a product, or on its way there through
  // a conversion that is about to be folded.
  void DensifyInputs(const Node& node) const {
    if (node.Has(kConverts) && rewriter_ != nullptr) return;
    const bool keeps_weights =
        node.Has(kHasWeights) && node.input(0) != nullptr && !node.input(0)->is_constant();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value* input = node.inputs[i];
      if (input == nullptr || !input->tensor.is_encoded() || (keeps_weights && i == 1)) continue;
      const bool keeps_experts = node.Has(kHasExperts) && !input->tensor.is_sparse() &&
                                 TakesNarrowWeights(node.schema->properties, i);
      if (!keeps_experts) input->tensor.CopyToHeap();
    }
  }

  // Whether the provider that will take a node has an `infer` function for its operator.
  bool IsReplaced(const Node& node) const {
    for (size_t i = 0; i < providers_->all().size(); ++i) {
      if (providers_->all()[i]->FindCustomSchema(node) == nullptr) continue;
      if (providers_->FirstTaker(node.Bind()) == i) return !node.Has(kRunsOnHost);
    }
    return false;
  }

  // Folds or rewrites a node, and returns the next node to go on with.
  NodeIterator Simplify(Node& node, KnownSizes& known) {
    node.is_replaced = IsReplaced(node);
    if (node.is_replaced) return std::next(node.self);
    if (std::optional<Patch> folded = folder_.Fold(node, providers_->cpu())) {
      return ApplyPatch(node, *std::move(folded)).end;
    }
    const NodeRange range = rewriter_->RunAt(Stage::kCleanUp, node);
    if (range.begin != range.end) ShareSizes(*std::prev(range.end), known);
    return range.end;
  }

  // The outputs of the model that can read a node's result without computing anything more. To
  // measure a value costs nothing for those that need the value anyway.
  static uint64_t OutputsServedBy(const Node& node) {
    if (!node.Has(kMeasure)) return node.needed_by;
    constexpr int kMostUsesSearched = 16;
    uint64_t outputs = node.needed_by;
    for (const Use& use : node.input(0)->uses | std::views::take(kMostUsesSearched)) {
      if (use.node != nullptr) outputs |= use.node->needed_by;
    }
    return outputs;
  }

  // Exporters measure the same sizes again in every layer. This lets the first value that holds
  // them serve all readers, unless that would make an output depend on nodes that it did not need.
  static void ShareSizes(const Node& node, KnownSizes& known) {
    Value* value = node.output();
    if (node.outputs.size() != 1 || value == nullptr || value->type() != kInt64 ||
        value->tensor.data() == nullptr ||
        std::ranges::count(value->tensor.As<const int64_t>(), kUnknown) != 0) {
      return;
    }
    const std::string_view sizes(static_cast<const char*>(value->tensor.data()),
                                 value->tensor.bytes());
    Value*& first = known[Text(value->tensor.rank(), sizes)];
    const uint64_t served = first != nullptr ? OutputsServedBy(*first->producer) : 0;
    if (first != nullptr && (node.needed_by & ~served) == 0) {
      first->producer->needed_by |= node.needed_by;
      ApplyPatch(node, Patch::Forwarding(value, first));
    } else if ((served & ~node.needed_by) == 0) {
      first = value;
      first->is_pinned = true;  // Its own readers may fold away before later ones come.
    }
  }

  Model& model_;
  const Providers* providers_;
  Rewriter* rewriter_;
  ConstantFolder folder_;
  Widener widener_;
};

}  // namespace

void Propagate(Model& model, const Providers* providers, Rewriter* rewriter) {
  NumberNodes(model.graph);
  Propagator(model, providers, rewriter).Run(model.graph, /*is_trial=*/false);
  for (Value& value : model.values()) value.is_pinned = false;
  EraseUnread(model.graph);
}

void ForgetSymbolicData(Model& model) {
  for (Value& value : model.values()) {
    if (!value.is_constant()) value.tensor.Detach();
  }
}

}  // namespace tenon::core
