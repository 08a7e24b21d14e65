// The hosted operators are those that the executor runs itself, in the host's memory: control flow,
// and the operators on sequences, maps and optionals. This is what their functions work with.

#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/plan/plan.h"
#include "core/schema/hosted.h"
#include "tenon/geometry.hpp"

namespace tenon::core {

// A hosted node in a run. Its function reads the inputs, and gives each output a whole tensor.
class HostedRun : public NodeView {
 public:
  // Runs the branch with this index on the inputs, and returns the branch's outputs.
  using BodyRunner =
      absl::FunctionRef<std::vector<Tensor>(size_t body, std::vector<Tensor> inputs)>;

  HostedRun(const Plan& plan, const Step& step, const BoundNode& bound, BodyRunner run_body)
      : NodeView(bound.abi()), run_body(run_body), plan_(plan), step_(step), bound_(bound) {}

  const std::vector<Block>& branches() const { return step_.branches; }
  // What the compiler knew of a value's type and shape.
  const Tensor& Described(ValueId value) const { return plan_.values[value].tensor; }

  // An input that is present. Unlike Take, this makes no further reference to its data.
  const Tensor& Peek(size_t index) const { return *bound_.inputs()[index]; }
  // An input that is present, as a tensor that shares its data.
  Tensor Take(size_t index) const {
    Tensor value(input(index).type());
    value.Share(Peek(index));
    return value;
  }
  // Sets an output. Does nothing if the node leaves that output out.
  void Give(size_t index, const Tensor& value) const {
    if (output(index)) bound_.outputs()[index]->Share(value);
  }

  BodyRunner run_body;

 private:
  const Plan& plan_;
  const Step& step_;
  const BoundNode& bound_;
};

// Moves a small value out of the run's pool, before a loop or a sequence collects it. Thousands of
// small blocks that stayed in the pool would leave as many gaps, and slow down every allocation.
inline Tensor ForKeeping(Tensor value) {
  constexpr size_t kSmall = size_t{16} << 10;
  if (value.is_flat() && value.memory() == Memory::kPool && value.bytes() < kSmall) {
    value.CopyToHeap();
  }
  return value;
}

// Runs the branch that the compiler wrote for the rank of input 0; see rank_switch.h.
inline void RunByRank(const HostedRun& run) {
  const TensorView input = run.input(0);
  for (size_t branch = 0; branch < run.branches().size(); ++branch) {
    if (run.Described(run.branches()[branch].inputs[0]).rank() != input.rank()) continue;
    const std::vector<Tensor> results = run.run_body(branch, {run.Take(0)});
    for (size_t i = 0; i < results.size(); ++i) run.Give(i, results[i]);
    return;
  }
  Fail(TENON_INVALID_ARGUMENT, "\"", input.name(), "\" has shape ", input.shape(), ": ",
       run.attributes().String(RankRefusalName(input.rank()), ""));
}

// Declares the functions that the records name.
#define OPERATOR(...)
#define COMPOSITE(...)
#define HOSTED(domain, op, first, last, signature, attributes, properties, infer, run, source) \
  void run(const HostedRun&);
#include "core/schema/operators.def"
#undef OPERATOR
#undef COMPOSITE
#undef HOSTED

}  // namespace tenon::core
