// Shape arithmetic folds symbolically. For an input of shape [batch, 3, 224, 224], Shape yields the
// int64 data [symbol, 3, 224, 224]. Operators that only move elements carry the symbol along,
// through their ordinary kernels. A Gather of element 1 from those data is then the true
// constant 3.

#include "core/compiler/passes/fold_constants.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "core/compiler/passes/compact_weights.h"
#include "core/schema/omissions.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// A result may be this much larger than the operands that it replaces.
constexpr size_t kMaxGrowth = size_t{16} << 20;

// The allowance is this many bytes, plus a multiple of the size of the model's own constants.
constexpr double kLeastAllowance = 256 << 20;
constexpr double kPassesOverConstants = 16;

// A fold of at most this many bytes is made even without allowance, to keep shape arithmetic going.
constexpr double kAlwaysAffordable = 256;

bool IsShapeLike(const Tensor& tensor) {
  return tensor.type() == kInt64 && tensor.has_size() && tensor.rank() <= 1 &&
         tensor.count() <= TENON_MAX_RANK;
}

bool HasVariableInputs(const Node& node) {
  return std::ranges::any_of(
      node.inputs, [](const Value* input) { return input != nullptr && !input->is_constant(); });
}

// Whether the node only moves the elements of shapes, and all that controls the moves is constant.
bool CanCarrySymbols(const Node& node) {
  if (!node.Has(kView | kRearranges) || !IsShapeLike(node.output()->tensor)) return false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    if (input == nullptr || input->is_constant()) continue;
    const bool is_moved = RoleOf(node.schema->signature, {.index = i}) == Role::kData;
    if (!is_moved || !IsShapeLike(input->tensor)) return false;
  }
  return true;
}

// Estimates how many bytes computing a node reads or writes. Returns nothing if a result is too
// large to keep, or its size is unknown.
std::optional<double> CostOf(const Node& node) {
  size_t read = 0;
  for (const Value* input : node.inputs) read += input != nullptr ? input->tensor.full_bytes() : 0;
  size_t most = read + kMaxGrowth;
  if (node.Has(kConverts) && Bits(node.input(0)->type()) == 16) most *= 2;  // Widened weights.
  double written = 0;
  for (const Value* output : node.outputs) {
    if (output == nullptr) continue;
    if (!output->tensor.has_size()) return std::nullopt;
    if (node.Has(kView)) return 0;
    if (output->type() == kString || output->tensor.full_bytes() > most) return std::nullopt;
    written += static_cast<double>(output->tensor.full_bytes());
  }
  if (node.Has(kRearranges)) return written;
  return node.Has(kCostly) ? written * static_cast<double>(read) / 16 + written
                           : std::max(written, static_cast<double>(read));
}

// A constant, or a shape with kUnknown for each size about which nothing is known.
Tensor WithData(const Value& value) {
  if (value.is_constant() || value.tensor.data() != nullptr) return value.tensor;
  return Tensor::Copy(kInt64, value.shape(), Dims::Filled(value.tensor.count(), kUnknown).data());
}

// Returns a tensor for each output that the node has. Returns none if there is no kernel, or if the
// kernel fails. The node is then left to the runs, which may never reach it.
std::deque<Tensor> Compute(const Node& node, const Provider& cpu) {
  std::deque<Tensor> results;
  if (node.Has(kView)) {
    results.emplace_back(node.output()->tensor).Attach(WithData(*node.input(0)).storage());
    return results;
  }
  std::deque<Tensor> inputs;
  std::vector<Tensor*> operands;
  operands.reserve(node.inputs.size() + node.outputs.size());
  for (const Value* input : node.inputs) {
    operands.push_back(input != nullptr ? &inputs.emplace_back(WithData(*input)) : nullptr);
  }
  for (Tensor& input : inputs) {
    input.set_flag(TENON_CONSTANT, false);  // Nothing is worth packing for one call.
    if (!input.is_aligned()) input.CopyToHeap();
  }
  for (const Value* output : node.outputs) {
    if (output != nullptr) results.push_back(Tensor::Allocate(output->type(), output->shape()));
    operands.push_back(output != nullptr ? &results.back() : nullptr);
  }
  const BoundNode bound(node, node.schema, std::move(operands), node.inputs.size());
  try {
    if (cpu.Decline(bound)) return {};
    const auto has_elements = [](const Tensor& result) { return result.count() > 0; };
    const Call call(cpu, &bound);
    if (std::ranges::any_of(results, has_elements)) cpu.Prepare(call).Run(call);
    return results;
  } catch (const Error& error) {
    if (error.code() == TENON_OUT_OF_MEMORY) throw;
    return {};
  }
}

// Widens sparse float16 weights by converting only the values that are stored.
std::deque<Tensor> ComputeSparseCast(const Node& cast, const Provider& cpu) {
  const Tensor& sparse = cast.input(0)->tensor;
  if (cast.inputs.size() != 1 || sparse.type() != kFloat16 || cast.output()->type() != kFloat32) {
    return {};
  }
  Value values = {.tensor = *sparse.items()[0]};
  Value converted = {.tensor = Tensor(kFloat32, values.shape())};
  Node part = cast;
  part.inputs = {&values};
  part.outputs = {&converted};
  std::deque<Tensor> results = Compute(part, cpu);
  for (Tensor& result : results) {
    result = Tensor::Sparse(sparse.shape(), result, *sparse.items()[1]);
  }
  return results;
}

std::optional<Patch> AsConstants(const Node& node, const std::deque<Tensor>& results) {
  if (results.empty()) return std::nullopt;
  Patch patch;
  for (Value* output : node.outputs) {
    if (output != nullptr) patch.constants.emplace_back(output, results[patch.constants.size()]);
  }
  return patch;
}

// Sizes without a symbol are a constant. Other sizes become the symbolic data of the node's output.
std::optional<Patch> AsSizes(const Node& node, const Tensor& sizes) {
  if (std::ranges::all_of(sizes.As<const int64_t>(), IsKnown)) return AsConstants(node, {sizes});
  node.output()->tensor.Attach(sizes.storage());
  return std::nullopt;
}

}  // namespace

ConstantFolder::ConstantFolder(Model& model, bool keeps_packed_weights)
    : allowance_(kLeastAllowance), keeps_packed_weights_(keeps_packed_weights) {
  for (const Value& value : model.values()) {
    if (!value.is_constant() || value.tensor.is_encoded()) continue;
    allowance_ += kPassesOverConstants * static_cast<double>(value.tensor.bytes());
  }
}

bool ConstantFolder::Affords(const Node& node) {
  const std::optional<double> cost = CostOf(node);
  if (!cost || *cost > std::max(allowance_, kAlwaysAffordable)) return false;
  allowance_ -= *cost;
  return true;
}

std::optional<Patch> ConstantFolder::Fold(const Node& node, const Provider& cpu) {
  if (node.Has(kMeasure)) {
    if (!node.output()->tensor.has_size()) return std::nullopt;
    return AsSizes(node, Tensor::Copy(kInt64, node.output()->shape(), Measure(node.Bind()).data()));
  }
  if (node.Has(kConverts)) {
    if (node.input(0)->tensor.is_sparse()) {
      if (std::optional<Patch> patch = AsConstants(node, ComputeSparseCast(node, cpu))) {
        return patch;
      }
    }
    for (Value* input : node.inputs) {
      if (input->tensor.is_encoded()) input->tensor.CopyToHeap();
    }
    if (reduction::KeepsOperator("Cast") && OnlyWidensWeights(node)) {
      return AsConstants(node, {Tensor::Narrow(node.input(0)->tensor)});
    }
  }
  // A provider's own operator is not folded, since it may have state.
  if (node.Has(kRandom | kDequantizes | kHosted) || node.schema->is_custom() ||
      (node.output() != nullptr && node.output()->tensor.kind() != TENON_KIND_TENSOR)) {
    return std::nullopt;
  }
  if (!HasVariableInputs(node)) {
    constexpr bool kMayBePacked =
        reduction::KeepsOperator("DequantizePacked") || reduction::KeepsOperator("Unpack");
    if (kMayBePacked && keeps_packed_weights_ && ExpandsPackedWeights(node)) return std::nullopt;
    return Affords(node) ? AsConstants(node, Compute(node, cpu)) : std::nullopt;
  }
  if (!CanCarrySymbols(node)) return std::nullopt;
  const std::deque<Tensor> results = Compute(node, cpu);
  return results.empty() ? std::nullopt : AsSizes(node, results.front());
}

}  // namespace tenon::core
