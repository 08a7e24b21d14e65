// Inferring the element types and the shapes of a node's outputs from those of its inputs.

#pragma once

#include "absl/functional/function_ref.h"
#include "core/compiler/ir/graph.h"

namespace tenon::core {

// Gives a node of the imported model its record, which may be null, and checks the names of the
// node's attributes against it. If the model's opset is newer than Tenon knows, the node gets the
// newest record instead.
void AssignSchema(Model& model, Node& node, const Schema* schema);

// How inference goes through the nodes of a branch, once the branch's inputs are described.
struct BodyPass {
  // A trial only infers and changes no node, so it can be repeated with other shapes.
  absl::FunctionRef<void(Graph& body, bool is_trial)> run;
  bool in_trial;  // Whether the node that owns the branch is itself part of a trial.
};

// Describes a node's outputs. `pass` is needed for a node that has branches. Inside a branch,
// shapes that do not fit are no error yet, since the branch may never run with them.
void Infer(Model& model, Node& node, bool in_branch, const BodyPass* pass = nullptr);

// Checks the number and the types of a node's operands, and gives its outputs their types. An input
// whose type is unknown passes, which happens only after an unknown operator.
void ApplySignature(const Node& node, std::string_view signature);

// What the inference of a hosted operator works with. The node's signature has been applied.
struct HostedInference {
  Graph& body() const {
    Require(node.branches.size() == 1, "expected one graph, as the attribute \"body\"");
    return node.branches[0];
  }

  Model& model;
  Node& node;
  const BodyPass* pass;
};

// Declares the functions that the records name.
#define OPERATOR(...)
#define COMPOSITE(...)
#define HOSTED(domain, op, first, last, signature, attributes, properties, infer, run, source) \
  void infer(const HostedInference&);
#include "core/schema/operators.def"
#undef OPERATOR
#undef COMPOSITE
#undef HOSTED

// Without a pass, this takes the branches as they are.
void InferByRank(const HostedInference& inference);

}  // namespace tenon::core
