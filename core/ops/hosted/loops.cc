// Loop and Scan.

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/graph/memory_budget.h"
#include "core/ops/hosted/loop_state.h"
#include "core/ops/hosted/pieces.h"

namespace tenon::core {
namespace {

using Tensors = std::vector<Tensor>;

Carried CarriedByLoop(const Node& node) {
  return {
      .count = std::max<size_t>(node.inputs.size(), 2) - 2, .initial = 2, .input = 2, .output = 1};
}

// Opset 8 has lengths as its first input, and a batch as every operand's first axis.
bool IsBatched(const Node& scan) { return scan.opset < 9; }

Carried CarriedByScan(const Node& node) {
  const size_t first = IsBatched(node) ? 1 : 0;
  const int64_t scanned = node.attributes().Int("num_scan_inputs");
  Require(scanned >= 1 && std::cmp_less_equal(scanned + first, node.inputs.size()),
          "it cannot scan ", scanned, " of its ", node.inputs.size(), " inputs");
  return {.count = node.inputs.size() - first - scanned, .initial = first, .input = 0, .output = 0};
}

// Takes the carried values of one pass's results as the next inputs, and collects the others.
void HandOn(Tensors results, const Carried& carried, Tensors& inputs,
            std::vector<Tensors>& collected, Charge& charge) {
  charge.Add(collected.size() * sizeof(Tensor));
  const auto first = results.begin() + static_cast<ptrdiff_t>(carried.output);
  std::move(first, first + static_cast<ptrdiff_t>(carried.count),
            inputs.begin() + static_cast<ptrdiff_t>(carried.input));
  for (size_t i = 0; i < collected.size(); ++i) {
    collected[i].push_back(ForKeeping(std::move(results[carried.output + carried.count + i])));
  }
}

// The final states and the stacked outputs. `operands` are the states and the scanned inputs.
Tensors ScanOnce(const HostedRun& run, const Tensors& operands, const Carried& carried,
                 int64_t length) {
  const Attributes attributes = run.attributes();
  const Graph& body = run.node().branches[0];
  const Shape backward =
      attributes.Ints(IsBatched(run.node()) ? "directions" : "scan_input_directions");
  const auto axis_of = [&](size_t i) {
    return ResolveAxis(ItemOrZero(attributes.Ints("scan_input_axes"), i - carried.count),
                       operands[i].rank());
  };
  const int64_t whole = operands[carried.count].shape()[axis_of(carried.count)];
  for (size_t i = carried.count; i < operands.size(); ++i) {
    Require(operands[i].shape()[axis_of(i)] == whole, "the scanned inputs differ in length");
  }
  if (length < 0) length = whole;
  Require(length <= whole, "a length of ", length, " is more than the inputs have");

  Charge charge;
  Tensors inputs = operands;
  std::vector<Tensors> collected(body.outputs.size() - carried.count);
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = carried.count; i < operands.size(); ++i) {
      inputs[i] = Plane(operands[i], axis_of(i),
                        ItemOrZero(backward, i - carried.count) != 0 ? length - 1 - step : step);
    }
    HandOn(run.run_body(0, std::exchange(inputs, Tensors(inputs.size()))), carried, inputs,
           collected, charge);
  }
  inputs.resize(carried.count);
  for (size_t i = 0; i < collected.size(); ++i) {
    Tensors& passes = collected[i];
    if (ItemOrZero(attributes.Ints("scan_output_directions"), i) != 0) std::ranges::reverse(passes);
    if (length > 0 && length < whole) {
      const Tensor zeros = Tensor::Allocate(passes[0].type(), passes[0].shape());
      std::memset(zeros.data(), 0, zeros.bytes());
      charge.Add((whole - length) * sizeof(Tensor));
      passes.resize(whole, zeros);
    }
    inputs.push_back(StackPasses(passes, body, carried.count + i,
                                 ItemOrZero(attributes.Ints("scan_output_axes"), i)));
  }
  return inputs;
}

void ScanBatch(const HostedRun& run, const Tensors& operands, const Carried& carried) {
  const Shape lengths = run.input(0) ? run.input(0).As<const int64_t>() : Shape();
  const int64_t batch = operands.back().rank() > 0 ? operands.back().shape()[0] : 0;
  for (const Tensor& operand : operands) {
    Require(batch > 0 && operand.rank() > 0 && operand.shape()[0] == batch &&
                (lengths.empty() || std::ssize(lengths) == batch),
            "the inputs differ in their batch size, or it is zero");
  }
  const Charge charge(batch * sizeof(Tensor));
  std::vector<Tensors> collected(run.output_count());
  for (int64_t b = 0; b < batch; ++b) {
    Require(lengths.empty() || lengths[b] > 0, "the lengths ", lengths, " are not all positive");
    Tensors own;
    for (const Tensor& operand : operands) own.push_back(Plane(operand, 0, b));
    const Tensors results = ScanOnce(run, own, carried, lengths.empty() ? -1 : lengths[b]);
    for (size_t i = 0; i < collected.size(); ++i) collected[i].push_back(results[i]);
  }
  for (size_t i = 0; i < collected.size(); ++i) run.Give(i, Stack(collected[i], 0));
}

}  // namespace

void InferLoop(const HostedLoad& load) {
  const Carried carried = CarriedByLoop(load.node);
  const Graph& body = load.body();
  Require(body.inputs.size() == carried.count + 2, "the body should have ", carried.count + 2,
          " inputs, but has ", body.inputs.size());
  // The count and the condition are scalars, unless the body declares vectors.
  for (const size_t i : {0, 1}) {
    Tensor& input = body.inputs[i]->tensor;
    input.TypeLike(Tensor(i == 0 ? kInt64 : kBool));
    input.SetShape(Dims::Filled(input.rank() == 1 ? 1 : 0, 1));
  }
  InferPasses(load, carried);
  Require(
      body.outputs[0]->tensor.kind() == TENON_KIND_TENSOR && !body.outputs[0]->tensor.is_optional(),
      "the body's condition is no tensor");
}

void RunLoop(const HostedRun& run) {
  const Carried carried = CarriedByLoop(run.node());
  const Graph& body = run.node().branches[0];
  const int64_t trips =
      run.input(0) ? OneValue<int64_t>("the trip count", run.input(0)) : INT64_MAX;
  bool goes_on = !run.input(1) || OneValue<bool>("the condition", run.input(1));
  Charge charge;
  Tensors inputs(body.inputs.size());
  for (size_t i = 2; i < inputs.size(); ++i) inputs[i] = run.Take(i);
  std::vector<Tensors> collected(body.outputs.size() - 1 - carried.count);
  for (int64_t trip = 0; trip < trips && goes_on; ++trip) {
    inputs[0] = Tensor::Copy(kInt64, body.inputs[0]->shape(), &trip);
    inputs[1] = Tensor::Copy(kBool, body.inputs[1]->shape(), &goes_on);
    Tensors results = run.run_body(0, std::exchange(inputs, Tensors(inputs.size())));
    goes_on = OneValue<bool>("the body's condition", results[0].view());
    HandOn(std::move(results), carried, inputs, collected, charge);
  }
  for (size_t i = 0; i < carried.count; ++i) {
    Require(inputs[2 + i].kind() != TENON_KIND_NONE || body.outputs[1 + i]->tensor.is_optional(),
            "no pass ran, so output ", i, " has no value");
    run.Give(i, inputs[2 + i]);
  }
  for (size_t i = 0; i < collected.size(); ++i) {
    run.Give(carried.count + i, StackPasses(collected[i], body, 1 + carried.count + i, 0));
  }
}

void InferScan(const HostedLoad& load) {
  Node& node = load.node;
  const Carried carried = CarriedByScan(node);
  Graph& body = load.body();
  Require(body.inputs.size() + carried.initial == node.inputs.size(), "the body should have ",
          node.inputs.size() - carried.initial, " inputs, but has ", body.inputs.size());
  const std::vector<Value*> operands = node.inputs;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    Value*& operand = node.inputs[carried.initial + i];
    Require(operand != nullptr && operand->tensor.kind() == TENON_KIND_TENSOR &&
                !operand->tensor.is_optional(),
            "input ", carried.initial + i, " is no tensor");
    // The shapes are left for the run, where the batch is taken apart.
    if (IsBatched(node)) operand = load.model.NewValue("", Tensor(operand->type()));
    Tensor& input = body.inputs[i]->tensor;
    input.TypeLike(operand->tensor);
    input.ForgetShape();
    if (i < carried.count || !operand->tensor.has_rank()) continue;
    const int64_t axis = ItemOrZero(node.attributes().Ints("scan_input_axes"), i - carried.count);
    input.SetShape(WithoutAxis(operand->shape(), ResolveAxis(axis, operand->tensor.rank())));
  }
  InferPasses(load, carried, node.attributes().Ints("scan_output_axes"));
  node.inputs = operands;
  for (Value* output : node.outputs) {
    if (output != nullptr && IsBatched(node)) output->tensor.ForgetShape();
  }
}

void RunScan(const HostedRun& run) {
  const Carried carried = CarriedByScan(run.node());
  Tensors operands;
  for (size_t i = carried.initial; i < run.input_count(); ++i) operands.push_back(run.Take(i));
  if (IsBatched(run.node())) return ScanBatch(run, operands, carried);
  const Tensors results = ScanOnce(run, operands, carried, -1);
  for (size_t i = 0; i < results.size(); ++i) run.Give(i, results[i]);
}

}  // namespace tenon::core
