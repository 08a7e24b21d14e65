// Shape arithmetic folds symbolically. For an input of shape [batch, 3, 224, 224], Shape yields the
// int64 data [symbol, 3, 224, 224]. Operators that only move elements carry the symbol along,
// through their ordinary kernels. A Gather of element 1 from those data is then the true
// constant 3.

#include "core/compiler/passes/fold_constants.h"

#include <algorithm>
#include <deque>
#include <utility>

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
  for (Tensor& result : results)
    result = Tensor::Sparse(sparse.shape(), result, *sparse.items()[1]);
  return results;
}

// Whether a conversion turns 16-bit floats into the float32 weights of products. Its result can
// stay in 16 bits, so that a large model is never in memory at twice its size.
bool OnlyWidensWeights(const Node& cast) {
  const Value& input = *cast.input(0);
  const auto is_weights = [](const Use& use) {
    return use.node != nullptr && use.node->schema != nullptr &&
           TakesNarrowWeights(use.node->schema->properties, use.index);
  };
  return input.is_constant() && (input.type() == kFloat16 || input.type() == kBfloat16) &&
         input.tensor.rank() >= 2 && cast.output()->type() == kFloat32 &&
         std::ranges::all_of(cast.output()->uses, is_weights);
}

// The route from decoded weights to a reader. The rewrites in encoded_weights.cc absorb at most one
// Reshape, then at most one Transpose, and the Casts of a graph of 16-bit floats.
struct WeightRoute {
  const Graph* graph;
  bool is_matrix;
  bool may_reshape = false;
  bool is_transposed = false;
  int casts = 0;
};

bool OnlyServesAsWeights(const Value& value, const WeightRoute& route);

bool ServesAsWeights(const Use& use, WeightRoute route) {
  if (use.node == nullptr || use.graph != route.graph) return false;
  const Node& reader = *use.node;
  const Attributes attributes = reader.attributes();
  if (reader.Is("MatMul")) return use.index == 1 && route.is_matrix;
  if (reader.Is("Gemm")) {
    return use.index == 1 && !attributes.Flag("transA") && attributes.Float("alpha", 1) == 1 &&
           attributes.Float("beta", 1) == 1;
  }
  if (use.index != 0 || reader.output() == nullptr) return false;
  if (reader.Is("Gather")) return !route.is_transposed && attributes.Int("axis", 0) == 0;
  if (reader.Is("Cast") && route.casts++ == 0) {
    const int64_t type = attributes.Int("to", kUndefined);
    if (type != kFloat32 && type != kFloat16 && type != kBfloat16) return false;
  } else if (reader.Is("Reshape") && std::exchange(route.may_reshape, false)) {
    // The target may not have been folded yet, and is then taken to be that of a matrix.
    const Value* target = reader.input(1);
    route.is_matrix = target == nullptr || !target->is_constant() || target->tensor.count() == 2;
  } else if (reader.Is("Transpose") && !std::exchange(route.is_transposed, true)) {
    route.may_reshape = false;
  } else {
    return false;
  }
  return OnlyServesAsWeights(*reader.output(), route);
}

bool OnlyServesAsWeights(const Value& value, const WeightRoute& route) {
  return std::ranges::all_of(value.uses,
                             [&](const Use& use) { return ServesAsWeights(use, route); });
}

// Whether a node would expand packed weights that products and Gathers can read as they are. Packed
// constants that have any other reader are folded, so that no run has to decode them.
bool ExpandsPackedWeights(const Node& node) {
  const Value* result = node.output();
  if (result == nullptr || !result->tensor.has_size()) return false;
  const WeightRoute route = {node.graph, result->tensor.rank() == 2, node.Is("DequantizePacked")};
  if (node.Is("DequantizePacked")) {
    return result->type() == kFloat32 && OnlyServesAsWeights(*result, route);
  }
  return node.Is("Unpack") && std::ranges::all_of(result->uses, [&](const Use& use) {
           return use.node != nullptr && use.graph == node.graph && use.index == 0 &&
                  use.node->Is("DequantizeLinear") && use.node->output() != nullptr &&
                  OnlyServesAsWeights(*use.node->output(), route);
         });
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

ConstantFolder::ConstantFolder(Model& model) : allowance_(kLeastAllowance) {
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
      if (std::optional<Patch> patch = AsConstants(node, ComputeSparseCast(node, cpu)))
        return patch;
    }
    for (Value* input : node.inputs) {
      if (input->tensor.is_encoded()) input->tensor.CopyToHeap();
    }
    if (OnlyWidensWeights(node)) return AsConstants(node, {Tensor::Narrow(node.input(0)->tensor)});
  }
  // A provider's own operator is not folded, since it may have state.
  if (node.Has(kRandom | kDequantizes | kHosted) || node.schema->is_custom() ||
      (node.output() != nullptr && node.output()->tensor.kind() != TENON_KIND_TENSOR)) {
    return std::nullopt;
  }
  if (!HasVariableInputs(node)) {
    if (ExpandsPackedWeights(node)) return std::nullopt;
    return Affords(node) ? AsConstants(node, Compute(node, cpu)) : std::nullopt;
  }
  if (!CanCarrySymbols(node)) return std::nullopt;
  const std::deque<Tensor> results = Compute(node, cpu);
  return results.empty() ? std::nullopt : AsSizes(node, results.front());
}

}  // namespace tenon::core
