// If.

#include "core/ops/hosted.h"

namespace tenon::core {

// An output has what both branches agree on.
void InferIf(const HostedLoad& load) {
  Node& node = load.node;
  Require(node.branches.size() == 2, "expected then_branch and else_branch");
  for (Graph& branch : node.branches) {
    Require(branch.inputs.empty(), "a branch may have no inputs");
    Require(branch.outputs.size() == node.outputs.size(), "it has ", node.outputs.size(),
            " outputs, but a branch has ", branch.outputs.size());
    load.pass->run(branch, /*is_trial=*/false);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == nullptr) continue;
    Tensor& output = node.outputs[i]->tensor;
    const Tensor& a = node.branches[0].outputs[i]->tensor;
    const Tensor& b = node.branches[1].outputs[i]->tensor;
    if (a.type() != kUndefined && b.type() != kUndefined) {
      Require(a.type() == b.type(), "output ", i, " is ", a.type(), " in one branch and ", b.type(),
              " in the other");
      Require(a.kind() == b.kind(), "output ", i, " is ", KindName(a.kind()), " in one branch and ",
              KindName(b.kind()), " in the other");
    }
    output.TypeLike(b.is_optional() ? b : a);
    if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) continue;
    Dims dims = a.shape();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] != b.shape()[axis]) dims[axis] = kUnknown;
    }
    output.SetShape(dims);
  }
}

void RunIf(const HostedRun& run) {
  const std::vector<Tensor> results =
      run.run_body(OneValue<bool>("the condition", run.input(0)) ? 0 : 1, {});
  for (size_t i = 0; i < results.size(); ++i) run.Give(i, results[i]);
}

}  // namespace tenon::core
