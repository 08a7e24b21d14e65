// Applies the rewrites that rewrites.def lists.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/compiler/ir/patch.h"
#include "core/compiler/rewrites/formula.h"
#include "core/host/providers.h"

namespace tenon::core {

class Match;

// A stage is one pass over the graph, which tries all the stage's rewrites at each node.
enum class Stage : uint8_t {
  kCleanUp,  // Removes needless nodes. It runs at each node as soon as its shapes are inferred.
  kFold,     // Folds nodes into constants of other nodes, which cannot be undone.
  kFusion,   // Replaces spelled-out operators. It runs backwards, to meet large patterns first.
  kClaim,    // Offers quantized groups to the providers, before any other node is placed.
  // The remaining stages run after placement. A node's provider must accept each node they make.
  kQuantize,  // Turns quantized groups into integer operators.
  kEpilogue,  // Fuses biases, residuals and activations into products.
  kProducts,  // Lets the finished products read their second operand where it lies.
  kLayout,    // Stores images with their channels last, also those of quantized groups.
  kGroup,     // Gathers nodes that run together. Copies to and from devices are in place by then.
};

class Rewriter {
 public:
  // `disabled` names the rewrites to leave out. An unknown name is refused.
  Rewriter(Model& model, const Providers& providers, std::span<const char* const> disabled);
  ~Rewriter();

  // Runs a stage over the whole model.
  void Run(Stage stage);

  // Tries a stage's rewrites at one node, in order. After a rewrite has been applied, the later
  // ones try the last node that it made. Returns the nodes that now stand in the node's place.
  NodeRange RunAt(Stage stage, const Node& node);

 private:
  struct Rewrite;

  void RunIn(Stage stage, Graph& graph);
  std::optional<NodeRange> Try(const Rewrite& rewrite, const Node& root);
  static std::optional<std::string> WhyRefused(const Node& root, const Patch& patch);

  Model& model_;
  const Providers& providers_;
  std::vector<Rewrite> rewrites_;
};

}  // namespace tenon::core
