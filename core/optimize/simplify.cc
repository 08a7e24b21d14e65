#include "core/optimize/simplify.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <string>
#include <unordered_map>

#include "core/ops/composite.h"
#include "core/ops/infer.h"
#include "core/ops/parameters.h"
#include "core/ops/rule.h"
#include "core/optimize/fold_constants.h"
#include "core/optimize/rewrites.h"
#include "core/optimize/widen.h"
#include "op_reduction/omissions.h"

namespace tenon::core {
namespace {

constexpr bool kHasComposites = 0
#define COMPOSITE(...) +1  // NOLINT(bugprone-macro-parentheses)
#include "kept/contrib_ops/composites.def"
#include "kept/core/ops/composites.def"
#undef COMPOSITE
                                > 0;

// One pass in running order, so that each node is inferred from inputs that are already folded.
class Propagator {
 public:
  // Without a folder, it folds and rewrites nothing.
  Propagator(Model& model, IsTaken is_taken, ConstantFolder* folder)
      : model_(model), is_taken_(is_taken), folder_(folder), widener_(model, folder != nullptr) {}

  void Run(Graph& graph, bool in_branch, bool is_trial = false) {
    const auto run_body = [&](Graph& body, bool on_trial) {
      Run(body, /*in_branch=*/true, is_trial || on_trial);
    };
    const BodyPass pass = {run_body, is_trial};
    KnownShapes known;
    for (auto node = graph.nodes.begin(); node != graph.nodes.end();) {
      Forward(node->inputs);
      DensifyInputs(*node);
      if (node->rule == nullptr) {
        for (Graph& branch : node->branches) run_body(branch, false);
      }
      Infer(model_, *node, in_branch, &pass);
      const bool removed = !is_trial && node->rule != nullptr &&
                           (Substitute(graph, node) ||
                            (folder_ != nullptr && (Remove(graph, node) || Repeats(*node, known))));
      node = removed ? graph.nodes.erase(node) : std::next(node);
    }
    Forward(graph.outputs);
    for (Value* output : graph.outputs) {
      if (output->tensor.is_sparse()) output->tensor.CopyToHeap();
    }
  }

 private:
  using KnownShapes = std::unordered_map<std::string, Value*>;

  // Puts other nodes after one that cannot run as it is. A reduced build may have no use for either
  // way, and then drops its code.
  bool Substitute(Graph& graph, std::list<Node>::iterator node) {
    constexpr bool kCanCast =
        reduction::KeptTypes(kOnnxDomain, "Cast", kLatestOpset).data != TypeSet{};
    if (kHasComposites && node->rule->trait == Trait::kComposite) {
      graph.nodes.splice(std::next(node), Composite::Expand(model_, *node));
    } else if (kCanCast && Widener::Applies(*node) && !is_taken_(*node)) {
      graph.nodes.splice(std::next(node), widener_.Widen(*node));
    } else {
      return false;
    }
    return true;
  }

  // Only the weights of a product stay sparse, also on their way through a Cast that widens them.
  void DensifyInputs(const Node& node) const {
    if (node.Is("Cast") && folder_ != nullptr) return;
    const bool is_product = (node.Is("MatMul") || node.Is("Gemm") || node.Is("Conv")) &&
                            node.input(0) != nullptr && !node.input(0)->is_constant();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value* input = node.inputs[i];
      if (input != nullptr && input->tensor.is_sparse() && (!is_product || i != 1)) {
        input->tensor.CopyToHeap();
      }
    }
  }

  void Forward(std::vector<Value*>& values) const {
    for (Value*& value : values) {
      const auto replacement = replacements_.find(value);
      if (replacement == replacements_.end()) continue;
      replacement->second->is_captured |= value->is_captured;
      value = replacement->second;
    }
  }

  // Rewrites a node, and tells whether that made it needless.
  bool Remove(Graph& graph, std::list<Node>::iterator node) {
    if (node->rule->trait == Trait::kHosted) {
      return node->Is("If") && InlineTakenBranch(graph, node);
    }
    if (folder_->Fold(*node)) return true;
    Rewrite(Stage::kCleanUp, model_, *node);
    if (!node->Is("Identity")) return false;
    replacements_[node->output()] = node->input(0);
    return true;
  }

  // Exporters measure the same sizes in every layer. The first value that has them serves all.
  bool Repeats(const Node& node, KnownShapes& known) {
    Value* value = node.output();
    if (node.outputs.size() != 1 || value == nullptr || value->is_constant() ||
        value->type() != kInt64 || value->tensor.data() == nullptr ||
        std::ranges::count(value->tensor.As<const int64_t>(), kUnknown) != 0) {
      return false;
    }
    const std::string_view sizes(static_cast<const char*>(value->tensor.data()),
                                 value->tensor.bytes());
    const auto [first, is_new] = known.emplace(Text(value->tensor.rank(), sizes), value);
    if (!is_new) replacements_[value] = first->second;
    return !is_new;
  }

  bool InlineTakenBranch(Graph& graph, std::list<Node>::iterator node) {
    const Value& condition = *node->input(0);
    if (!condition.is_constant() || condition.tensor.count() != 1) return false;
    Graph& taken = node->branches[condition.tensor.As<const bool>()[0] ? 0 : 1];
    for (size_t i = 0; i < taken.outputs.size(); ++i) {
      if (node->outputs[i] != nullptr) replacements_[node->outputs[i]] = taken.outputs[i];
    }
    graph.nodes.splice(node, taken.nodes);
    return true;
  }

  Model& model_;
  IsTaken is_taken_;
  ConstantFolder* folder_;
  Widener widener_;
  std::unordered_map<const Value*, Value*> replacements_;
};

// Whether folding a node into one that feeds it would take it from a provider. Unlike a fusion,
// that cannot be undone.
bool IsWantedSooner(const Node& node, const Priority& priority) {
  return node.rule != nullptr && std::ranges::any_of(node.inputs, [&](const Value* input) {
           const Node* source = input != nullptr ? input->producer : nullptr;
           return source != nullptr && source->rule != nullptr &&
                  priority(node) < priority(*source);
         });
}

// From the last node to the first, so that the largest pattern is met first.
void Fuse(Model& model, Graph& graph) {
  for (Node& node : graph.nodes | std::views::reverse) {
    for (Graph& branch : node.branches) Fuse(model, branch);
    Rewrite(Stage::kFusion, model, node);
  }
}

}  // namespace

void Analyze(Model& model, IsTaken is_taken) {
  model.Sweep();
  Propagator(model, is_taken, nullptr).Run(model.graph, /*in_branch=*/false);
  model.Sweep();
}

void Simplify(Model& model, IsTaken is_taken, const Evaluator& evaluate, const Priority& priority) {
  model.Sweep();
  ConstantFolder folder(model, evaluate);
  Propagator(model, is_taken, &folder).Run(model.graph, /*in_branch=*/false);
  model.Sweep();
  ForEachNode(model.graph, [&](Node& node) {
    if (!IsWantedSooner(node, priority)) Rewrite(Stage::kFold, model, node);
  });
  for (Value& value : model.values()) {
    if (!value.is_constant()) value.tensor.Detach();
  }
  model.Sweep();
  Fuse(model, model.graph);
  model.Sweep();
}

}  // namespace tenon::core
