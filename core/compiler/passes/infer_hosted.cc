// Infers the outputs of the hosted operators: control flow, sequences, optionals and ZipMap.

#include <algorithm>
#include <vector>

#include "core/compiler/passes/infer.h"
#include "core/schema/hosted.h"
#include "tenon/geometry.hpp"

namespace tenon::core {
namespace {

// Forgets the sizes of a carried value that one pass of the body changes. Returns whether it did.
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

// Gives the body's carried inputs the assumed types and shapes.
void DescribeCarried(const HostedInference& inference, const Carried& carried,
                     const std::vector<Tensor>& assumed) {
  for (size_t i = 0; i < carried.count; ++i) {
    Tensor& input = inference.body().inputs[carried.body_input + i]->tensor;
    input.TypeLike(assumed[i]);
    input.ForgetShape();
    if (assumed[i].has_rank()) input.SetShape(assumed[i].shape());
    inference.model.NameUnknownDims(input);
  }
}

// Finds the shapes that the carried values have in every pass. It starts from the shapes of the
// `operands`, and tries the body until a pass keeps what is left of them. A loop inside a trial
// assumes no shapes at all, which keeps nested loops from taking exponential time.
std::vector<Tensor> SettleShapes(const HostedInference& inference, const Carried& carried,
                                 const std::vector<Value*>& operands) {
  constexpr int kMostTrials = 4;
  Graph& body = inference.body();
  std::vector<Tensor> assumed;
  for (size_t i = 0; i < carried.count; ++i) {
    const Value* initial = operands[carried.node_input + i];
    Require(initial != nullptr, "input ", carried.node_input + i, " is missing");
    assumed.push_back(initial->tensor);
    if (body.inputs[carried.body_input + i]->tensor.is_optional()) {
      assumed[i].set_flag(TENON_OPTIONAL, true);
      assumed[i].ForgetShape();
    }
  }
  for (int trial = 0; trial < kMostTrials && !inference.pass->in_trial; ++trial) {
    DescribeCarried(inference, carried, assumed);
    inference.pass->run(body, /*is_trial=*/true);
    bool changes = false;
    for (size_t i = 0; i < carried.count; ++i) {
      changes = Loosen(assumed[i], body.outputs[carried.body_output + i]->tensor) || changes;
    }
    if (!changes) return assumed;
  }
  for (Tensor& value : assumed) value.ForgetShape();
  return assumed;
}

// Goes through the body of a Loop or a Scan, and describes the node's outputs. The body's inputs
// other than the carried ones must be described already. `axes` says where the collected outputs
// stack.
void InferPasses(const HostedInference& inference, const Carried& carried,
                 const std::vector<Value*>& operands, Shape axes) {
  Graph& body = inference.body();
  Require(body.outputs.size() >=
              carried.body_output + std::max(carried.count, inference.node.outputs.size()),
          "the body has too few outputs");
  const std::vector<Tensor> assumed = SettleShapes(inference, carried, operands);
  DescribeCarried(inference, carried, assumed);
  inference.pass->run(body, /*is_trial=*/false);
  for (size_t i = 0; i + carried.body_output < body.outputs.size(); ++i) {
    const Tensor& result = body.outputs[carried.body_output + i]->tensor;
    const Tensor& wanted = i < carried.count ? assumed[i] : Tensor(result.type());
    Require(result.type() == kUndefined || wanted.type() == kUndefined ||
                (result.type() == wanted.type() && result.kind() == wanted.kind() &&
                 (wanted.is_optional() || !result.is_optional())),
            "output ", carried.body_output + i, " of the body should be ", KindName(wanted.kind()),
            " of ", wanted.type());
    Value* output = inference.node.output(i);
    if (output == nullptr) continue;
    output->tensor.TypeLike(result);
    if (i < carried.count) {
      if (wanted.has_rank()) output->tensor.SetShape(wanted.shape());
    } else if (result.has_rank()) {
      const size_t axis = ResolveAxis(ItemOrZero(axes, i - carried.count), result.rank() + 1);
      output->tensor.SetShape(WithAxis(WithoutSymbols(result.shape(), kUnknown), axis, kUnknown));
    }
  }
}

}  // namespace

// An output has the sizes that both branches agree on.
void InferIf(const HostedInference& inference) {
  Node& node = inference.node;
  Require(node.branches.size() == 2, "expected then_branch and else_branch");
  for (Graph& branch : node.branches) {
    Require(branch.inputs.empty(), "a branch may have no inputs");
    Require(branch.outputs.size() == node.outputs.size(), "it has ", node.outputs.size(),
            " outputs, but a branch has ", branch.outputs.size());
    inference.pass->run(branch, /*is_trial=*/false);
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

// An output has the rank that all branches agree on.
void InferByRank(const HostedInference& inference) {
  Node& node = inference.node;
  for (Graph& branch : node.branches) {
    if (inference.pass != nullptr) inference.pass->run(branch, /*is_trial=*/false);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Tensor& first = node.branches[0].outputs[i]->tensor;
    const auto agrees = [&](const Graph& branch) {
      const Tensor& own = branch.outputs[i]->tensor;
      return own.has_rank() && own.rank() == first.rank();
    };
    Tensor& output = node.outputs[i]->tensor;
    output.TypeLike(first);
    output.ForgetShape();
    if (std::ranges::all_of(node.branches, agrees)) {
      output.SetShape(Dims::Filled(first.rank(), kUnknown));
    }
  }
}

void InferLoop(const HostedInference& inference) {
  const Carried carried = CarriedByLoop(inference.node.Bind().view());
  const Graph& body = inference.body();
  Require(body.inputs.size() == carried.count + 2, "the body should have ", carried.count + 2,
          " inputs, but has ", body.inputs.size());
  // The count and the condition are scalars, unless the body declares vectors.
  for (const size_t i : {0, 1}) {
    Tensor& input = body.inputs[i]->tensor;
    input.TypeLike(Tensor(i == 0 ? kInt64 : kBool));
    input.SetShape(Dims::Filled(input.rank() == 1 ? 1 : 0, 1));
  }
  InferPasses(inference, carried, inference.node.inputs, {});
  Require(
      body.outputs[0]->tensor.kind() == TENON_KIND_TENSOR && !body.outputs[0]->tensor.is_optional(),
      "the body's condition is no tensor");
}

void InferScan(const HostedInference& inference) {
  const Node& node = inference.node;
  const Carried carried = CarriedByScan(node.Bind().view());
  const bool is_batched = IsBatchedScan(node.Bind().view());
  Graph& body = inference.body();
  Require(body.inputs.size() + carried.node_input == node.inputs.size(), "the body should have ",
          node.inputs.size() - carried.node_input, " inputs, but has ", body.inputs.size());
  std::vector<Value*> operands = node.inputs;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    Value*& operand = operands[carried.node_input + i];
    Require(operand != nullptr && operand->tensor.kind() == TENON_KIND_TENSOR &&
                !operand->tensor.is_optional(),
            "input ", carried.node_input + i, " is no tensor");
    // The run takes the batch apart, so the body's shapes are left unknown until then.
    if (is_batched) operand = inference.model.NewValue("", Tensor(operand->type()));
    Tensor& input = body.inputs[i]->tensor;
    input.TypeLike(operand->tensor);
    input.ForgetShape();
    if (i < carried.count || !operand->tensor.has_rank()) continue;
    const int64_t axis = ItemOrZero(node.attributes().Ints("scan_input_axes"), i - carried.count);
    input.SetShape(WithoutAxis(operand->shape(), ResolveAxis(axis, operand->tensor.rank())));
  }
  InferPasses(inference, carried, operands, node.attributes().Ints("scan_output_axes"));
  for (Value* output : node.outputs) {
    if (output != nullptr && is_batched) output->tensor.ForgetShape();
  }
}

void InferSequenceMap(const HostedInference& inference) {
  const Node& node = inference.node;
  Graph& body = inference.body();
  Require(body.inputs.size() == node.inputs.size() && body.outputs.size() == node.outputs.size(),
          "the body should have as many inputs and outputs as the node");
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const Value* operand = node.inputs[i];
    Require(operand != nullptr && operand->tensor.kind() != TENON_KIND_MAP &&
                !operand->tensor.is_optional(),
            "input ", i, " is no tensor or sequence");
    Tensor& input = body.inputs[i]->tensor;
    input.TypeLike(Tensor(operand->type()));
    input.ForgetShape();
    if (operand->tensor.has_rank()) input.SetShape(operand->shape());
  }
  inference.pass->run(body, /*is_trial=*/false);
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    const Tensor& item = body.outputs[i]->tensor;
    Require(item.kind() == TENON_KIND_TENSOR && !item.is_optional(), "output ", i,
            " of the body is no tensor");
    if (node.outputs[i] == nullptr) continue;
    node.outputs[i]->tensor.set_type(body.outputs[i]->type());
    node.outputs[i]->tensor.set_kind(TENON_KIND_SEQUENCE);
  }
}

// For an operator whose signature says all that is known before a run.
void InferNothing(const HostedInference& /*inference*/) {}

void InferSequenceLength(const HostedInference& inference) {
  inference.node.output()->tensor.SetShape({});
}

void InferOptional(const HostedInference& inference) {
  Tensor& output = inference.node.output()->tensor;
  if (const Value* input = inference.node.input(0)) {
    output.TypeLike(input->tensor);
  } else {
    const Shape type = inference.node.attributes().Ints("type");
    Require(type.size() == 2 && type[0] >= 0 && type[0] < TENON_KIND_NONE &&
                type[1] == static_cast<uint8_t>(type[1]) &&
                Bits(static_cast<ElementType>(type[1])) != 0,
            "it has neither an input nor a type");
    output.set_kind(static_cast<int32_t>(type[0]));
    output.set_type(static_cast<ElementType>(type[1]));
  }
  output.set_flag(TENON_OPTIONAL, true);
}

void InferGetElement(const HostedInference& inference) {
  inference.node.output()->tensor.set_flag(TENON_OPTIONAL, false);
}

void InferHasElement(const HostedInference& inference) {
  inference.node.output()->tensor.SetShape({});
}

void InferZipMap(const HostedInference& inference) { ZipMapLabels(inference.node.attributes()); }

}  // namespace tenon::core
