// Matching a formula against the graph, and what the function of a rewrite works with.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/compiler/ir/graph.h"
#include "core/compiler/ir/patch.h"
#include "core/compiler/rewrites/formula.h"
#include "core/host/providers.h"
#include "tenon/geometry.hpp"

namespace tenon::core {

// One way in which a formula fits the graph. All its nodes are in the graph of its root, so that no
// rewrite takes a node that runs once into a loop, or the reverse.
class Match {
 public:
  Match(Model& model, const Providers& providers, const Formula& formula, const Node& root)
      : model_(model), providers_(providers), formula_(formula), root_(root) {}

  // Calls `accept` for each way in which the formula fits the root, until it returns true. Returns
  // whether it did. Once `accept` has returned true, the match no longer touches the graph.
  // A quantized group is matched only as the root, by its centre, and only if that is allowed.
  bool ForEach(bool root_may_be_group, absl::FunctionRef<bool()> accept);

  Model& model() const { return model_; }
  const Providers& providers() const { return providers_; }
  const Node& root() const { return root_; }

  // The value that a name of the formula stands for. Null if it is in an alternative not taken.
  Value* operator[](std::string_view name) const;
  // The node that makes that value.
  const Node& node(std::string_view name) const { return *(*this)[name]->producer; }
  // All the matched nodes besides the root.
  std::vector<const Node*> inner_nodes() const;

  // For going beyond the formula: the producer of a value, if it is a known operator in the root's
  // graph. With `op`, it must also be that standard operator. Otherwise null.
  const Node* Source(const Value* value, std::string_view op = "") const;

  // A patch that replaces the root and `absorbed` by one node, which gets the root's name and
  // outputs. The node keeps the originals, and they return if no provider takes it.
  Patch Fuse(Node fused, std::vector<const Node*> absorbed) const;
  // The same for all the matched nodes.
  Patch Fuse(Node fused) const;

 private:
  using Rest = absl::FunctionRef<bool()>;

  bool Bind(size_t term, Value* value, std::optional<float> scalar, Rest rest);
  bool BindTerm(const Term& term, Value* value, std::optional<float> scalar, Rest rest);
  bool BindOperator(const Term& term, const Node& node, Rest rest);
  bool BindOperands(const Term& term, const Node& node, size_t next, bool is_swapped, Rest rest);

  Model& model_;
  const Providers& providers_;
  const Formula& formula_;
  const Node& root_;
  std::vector<Value*> values_;  // For each term.
};

// What the function of a rewrite returns. It returns nothing if its guard refuses the match.
using Proposal = std::optional<Patch>;

// The number in an input of a node, if that is a float32 constant of one element, and broadcasting
// it adds no axes to the node's other inputs.
std::optional<float> ScalarOperand(const Node& node, size_t index);

// The permutation of a Transpose node, if its input's rank is known.
std::optional<Dims> Permutation(const Node& transpose);

// A copy of a node as the operator of the same name in the domain tenon.lowered.
Node Lowered(Node node);

// Declares the functions of the rewrites.
#define REWRITE(stage, name, ...) Proposal name(const Match& match);
#include "core/compiler/rewrites/rewrites.def"
#undef REWRITE

}  // namespace tenon::core
