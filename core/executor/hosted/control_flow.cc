// Runs If, Loop and Scan.

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/executor/hosted/hosted.h"
#include "core/executor/hosted/pieces.h"

namespace tenon::core {
namespace {

using Tensors = std::vector<Tensor>;

template <class T>
T OneValue(std::string_view what, TensorView tensor) {
  Require(tensor.count() == 1, what, " has shape ", tensor.shape(), ", not one element");
  return tensor.As<const T>()[0];
}

// Fills in from the model's declaration the sizes that inference has left unknown.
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

// Stacks the values that the passes gave for one output of the body. If no pass ran, the result is
// empty, and each of its other sizes is the inferred one, the declared one, or else zero.
Tensor StackPasses(const HostedRun& run, const Tensors& passes, size_t output, int64_t axis) {
  if (!passes.empty()) return Stack(passes, axis);
  const Block& body = run.branches()[0];
  const Tensor row = WithHints(run.Described(body.outputs[output]), body.declared_outputs[output]);
  const size_t place = row.has_rank() ? ResolveAxis(axis, row.rank() + 1) : 0;
  return Tensor::Allocate(row.type(), WithAxis(WithoutSymbols(row.shape(), 0), place, 0));
}

// Takes the carried values of one pass's results as the next inputs, and collects the others.
void HandOn(Tensors results, const Carried& carried, Tensors& inputs,
            std::vector<Tensors>& collected, Charge& charge) {
  charge.Add(collected.size() * sizeof(Tensor));
  const auto first = results.begin() + static_cast<ptrdiff_t>(carried.body_output);
  std::move(first, first + static_cast<ptrdiff_t>(carried.count),
            inputs.begin() + static_cast<ptrdiff_t>(carried.body_input));
  for (size_t i = 0; i < collected.size(); ++i) {
    collected[i].push_back(ForKeeping(std::move(results[carried.body_output + carried.count + i])));
  }
}

// A plane of the first axis is contiguous, so the body reads it where it is. It shares its owner
// with `whole`, and so is never overwritten.
Tensor ScannedPlane(const Tensor& whole, size_t axis, int64_t position) {
  if (axis != 0 || !whole.is_flat() || Bits(whole.type()) % 8 != 0) {
    return Plane(whole, axis, position);
  }
  Tensor plane(whole.type(), whole.shape().subspan(1));
  Storage storage = whole.storage();
  storage.data = static_cast<std::byte*>(storage.data) + position * plane.bytes();
  plane.Attach(std::move(storage));
  return plane;
}

// Scans one sequence, and returns the final states and the stacked outputs. `operands` are the
// initial states and the scanned inputs. A negative `length` stands for the whole sequence.
Tensors ScanOnce(const HostedRun& run, const Tensors& operands, const Carried& carried,
                 int64_t length) {
  const Attributes attributes = run.attributes();
  const Block& body = run.branches()[0];
  const Shape backward =
      attributes.Ints(IsBatchedScan(run) ? "directions" : "scan_input_directions");
  const auto axis_of = [&](size_t i) {
    return ResolveAxis(ItemOrZero(attributes.Ints("scan_input_axes"), i - carried.count),
                       operands[i].rank());
  };
  const int64_t whole = operands[carried.count].shape()[axis_of(carried.count)];
  std::vector<size_t> axes(operands.size());
  for (size_t i = carried.count; i < operands.size(); ++i) {
    axes[i] = axis_of(i);
    Require(operands[i].shape()[axes[i]] == whole, "the scanned inputs differ in length");
  }
  if (length < 0) length = whole;
  Require(length <= whole, "a length of ", length, " is more than the inputs have");

  Charge charge;
  Tensors inputs = operands;
  std::vector<Tensors> collected(body.outputs.size() - carried.count);
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = carried.count; i < operands.size(); ++i) {
      inputs[i] =
          ScannedPlane(operands[i], axes[i],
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
    inputs.push_back(StackPasses(run, passes, carried.count + i,
                                 ItemOrZero(attributes.Ints("scan_output_axes"), i)));
  }
  return inputs;
}

// Runs a Scan of opset 8, which scans each item of a batch by itself.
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

void RunIf(const HostedRun& run) {
  const std::vector<Tensor> results =
      run.run_body(OneValue<bool>("the condition", run.input(0)) ? 0 : 1, {});
  for (size_t i = 0; i < results.size(); ++i) run.Give(i, results[i]);
}

void RunLoop(const HostedRun& run) {
  const Carried carried = CarriedByLoop(run);
  const Block& body = run.branches()[0];
  const int64_t trips =
      run.input(0) ? OneValue<int64_t>("the trip count", run.input(0)) : INT64_MAX;
  bool goes_on = !run.input(1) || OneValue<bool>("the condition", run.input(1));
  Charge charge;
  Tensors inputs(body.inputs.size());
  for (size_t i = 2; i < inputs.size(); ++i) inputs[i] = run.Take(i);
  std::vector<Tensors> collected(body.outputs.size() - 1 - carried.count);
  for (int64_t trip = 0; trip < trips && goes_on; ++trip) {
    inputs[0] = Tensor::Copy(kInt64, run.Described(body.inputs[0]).shape(), &trip);
    inputs[1] = Tensor::Copy(kBool, run.Described(body.inputs[1]).shape(), &goes_on);
    Tensors results = run.run_body(0, std::exchange(inputs, Tensors(inputs.size())));
    goes_on = OneValue<bool>("the body's condition", results[0].view());
    HandOn(std::move(results), carried, inputs, collected, charge);
  }
  for (size_t i = 0; i < carried.count; ++i) {
    Require(
        inputs[2 + i].kind() != TENON_KIND_NONE || run.Described(body.outputs[1 + i]).is_optional(),
        "no pass ran, so output ", i, " has no value");
    run.Give(i, inputs[2 + i]);
  }
  for (size_t i = 0; i < collected.size(); ++i) {
    run.Give(carried.count + i, StackPasses(run, collected[i], 1 + carried.count + i, 0));
  }
}

void RunScan(const HostedRun& run) {
  const Carried carried = CarriedByScan(run);
  Tensors operands;
  for (size_t i = carried.node_input; i < run.input_count(); ++i) operands.push_back(run.Take(i));
  if (IsBatchedScan(run)) return ScanBatch(run, operands, carried);
  const Tensors results = ScanOnce(run, operands, carried, -1);
  for (size_t i = 0; i < results.size(); ++i) run.Give(i, results[i]);
}

}  // namespace tenon::core
