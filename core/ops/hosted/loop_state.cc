#include "core/ops/hosted/loop_state.h"

#include <algorithm>

#include "core/ops/hosted/pieces.h"

namespace tenon::core {
namespace {

// A symbol from inside a body stands for one pass only.
Dims Fixed(Shape shape, int64_t otherwise) {
  Dims dims = shape;
  std::ranges::replace_if(dims, [](int64_t dim) { return !IsKnown(dim); }, otherwise);
  return dims;
}

// Fills in from a declaration what inference has left unknown.
Tensor WithHints(Tensor inferred, const Tensor& declared) {
  if (!declared.has_rank() || (inferred.has_rank() && inferred.rank() != declared.rank())) {
    return inferred;
  }
  Dims dims = declared.shape();
  for (size_t axis = 0; axis < inferred.rank(); ++axis) {
    if (IsKnown(inferred.shape()[axis])) dims[axis] = inferred.shape()[axis];
  }
  inferred.SetShape(dims);
  return inferred;
}

// Gives up what a pass does not keep of a carried value's shape. False if it keeps all.
bool Loosen(Tensor& assumed, const Tensor& result) {
  if (!assumed.has_rank()) return false;
  if (!result.has_rank() || result.rank() != assumed.rank()) {
    assumed.ForgetShape();
    return true;
  }
  Dims dims = assumed.shape();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != result.shape()[axis]) dims[axis] = kUnknown;
  }
  const bool changes = !SameShape(dims, assumed.shape());
  assumed.SetShape(dims);
  return changes;
}

void Describe(const HostedLoad& load, const Carried& carried, const std::vector<Tensor>& assumed) {
  for (size_t i = 0; i < carried.count; ++i) {
    Tensor& input = load.body().inputs[carried.input + i]->tensor;
    input.TypeLike(assumed[i]);
    input.ForgetShape();
    if (assumed[i].has_rank()) input.SetShape(assumed[i].shape());
    load.model.NameUnknownDims(input);
  }
}

// Starts from the initial shapes, and tries the body until it keeps what is left of them. A loop
// inside a trial assumes nothing, which keeps nested loops from taking exponential time.
std::vector<Tensor> Settle(const HostedLoad& load, const Carried& carried) {
  constexpr int kMostTrials = 4;
  Graph& body = load.body();
  std::vector<Tensor> assumed;
  for (size_t i = 0; i < carried.count; ++i) {
    const Value* initial = load.node.inputs[carried.initial + i];
    Require(initial != nullptr, "input ", carried.initial + i, " is missing");
    assumed.push_back(initial->tensor);
    if (body.inputs[carried.input + i]->tensor.is_optional()) {
      assumed[i].set_flag(TENON_OPTIONAL, true);
      assumed[i].ForgetShape();
    }
  }
  for (int trial = 0; trial < kMostTrials && !load.pass->in_trial; ++trial) {
    Describe(load, carried, assumed);
    load.pass->run(body, /*is_trial=*/true);
    bool changes = false;
    for (size_t i = 0; i < carried.count; ++i) {
      changes = Loosen(assumed[i], body.outputs[carried.output + i]->tensor) || changes;
    }
    if (!changes) return assumed;
  }
  for (Tensor& value : assumed) value.ForgetShape();
  return assumed;
}

}  // namespace

void InferPasses(const HostedLoad& load, const Carried& carried, Shape axes) {
  Graph& body = load.body();
  Require(body.outputs.size() >= carried.output + std::max(carried.count, load.node.outputs.size()),
          "the body has too few outputs");
  const std::vector<Tensor> assumed = Settle(load, carried);
  Describe(load, carried, assumed);
  load.pass->run(body, /*is_trial=*/false);
  for (size_t i = 0; i + carried.output < body.outputs.size(); ++i) {
    const Tensor& result = body.outputs[carried.output + i]->tensor;
    const Tensor& wanted = i < carried.count ? assumed[i] : Tensor(result.type());
    Require(result.type() == kUndefined || wanted.type() == kUndefined ||
                (result.type() == wanted.type() && result.kind() == wanted.kind() &&
                 (wanted.is_optional() || !result.is_optional())),
            "output ", carried.output + i, " of the body should be ", KindName(wanted.kind()),
            " of ", wanted.type());
    Value* output = load.node.output(i);
    if (output == nullptr) continue;
    output->tensor.TypeLike(result);
    if (i < carried.count) {
      if (wanted.has_rank()) output->tensor.SetShape(wanted.shape());
    } else if (result.has_rank()) {
      const size_t axis = ResolveAxis(ItemOrZero(axes, i - carried.count), result.rank() + 1);
      output->tensor.SetShape(WithAxis(Fixed(result.shape(), kUnknown), axis, kUnknown));
    }
  }
}

Tensor StackPasses(std::span<const Tensor> passes, const Graph& body, size_t output, int64_t axis) {
  if (!passes.empty()) return Stack(passes, axis);
  const Tensor row = WithHints(body.outputs[output]->tensor, body.declared_outputs[output]);
  const size_t place = row.has_rank() ? ResolveAxis(axis, row.rank() + 1) : 0;
  return Tensor::Allocate(row.type(), WithAxis(Fixed(row.shape(), 0), place, 0));
}

}  // namespace tenon::core
