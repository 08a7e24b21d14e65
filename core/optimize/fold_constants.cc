// Shape arithmetic folds symbolically: Shape yields its input's symbols as int64 data, and
// operators that only move elements carry them along, through their ordinary kernels.

#include "core/optimize/fold_constants.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "core/ops/infer.h"
#include "core/ops/rule.h"

namespace tenon::core {
namespace {

// A result may be this much larger than the operands that it replaces.
constexpr size_t kMaxGrowth = size_t{16} << 20;

// All folds together may go through this many bytes, and a multiple of the model's own constants.
constexpr double kLeastAllowance = 256 << 20;
constexpr double kPassesOverConstants = 16;

// So little is folded in any case, which keeps shape arithmetic going.
constexpr double kTrifle = 256;

bool IsShapeLike(const Tensor& tensor) {
  return tensor.type() == kInt64 && tensor.has_size() && tensor.rank() <= 1 &&
         tensor.count() <= TENON_MAX_RANK;
}

bool HasSymbolicInputs(const Node& node) {
  return std::ranges::any_of(
      node.inputs, [](const Value* input) { return input != nullptr && !input->is_constant(); });
}

// PyTorch compares the target of each Expand with -1, which no size is.
bool ComparesWithNegatives(const Node& node) {
  if (!node.Is("Equal") || !node.input(1)->is_constant()) return false;
  const Tensor& sizes = node.input(0)->tensor;
  return IsShapeLike(sizes) && sizes.data() != nullptr &&
         std::ranges::count(sizes.As<const int64_t>(), kUnknown) == 0 &&
         IsShapeLike(node.input(1)->tensor) &&
         std::ranges::all_of(node.input(1)->tensor.As<const int64_t>(),
                             [](int64_t other) { return other == -1; });
}

bool CanCarrySymbols(const Node& node) {
  const Trait trait = node.rule->trait;
  if ((trait != Trait::kView && trait != Trait::kRearranges && !node.Is("Where")) ||
      !IsShapeLike(node.output()->tensor)) {
    return false;
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    const bool is_moved = node.Is("Where") ? i > 0 : i == 0 || node.Is("Concat");
    if (input != nullptr && !input->is_constant() && !(is_moved && IsShapeLike(input->tensor))) {
      return false;
    }
  }
  return true;
}

// The bytes that a node goes through. Nothing if its results are too large, or of an unknown size.
std::optional<double> CostOf(const Node& node) {
  size_t read = 0;
  for (const Value* input : node.inputs) read += input != nullptr ? input->tensor.full_bytes() : 0;
  size_t most = read + kMaxGrowth;
  if (node.Is("Cast") && Bits(node.input(0)->type()) == 16) most *= 2;  // Widened weights.
  const Trait trait = node.rule->trait;
  double written = 0;
  for (const Value* output : node.outputs) {
    if (output == nullptr) continue;
    if (!output->tensor.has_size()) return std::nullopt;
    if (trait == Trait::kView) return 0;
    if (output->type() == kString || output->tensor.full_bytes() > most) return std::nullopt;
    written += static_cast<double>(output->tensor.full_bytes());
  }
  if (trait == Trait::kRearranges) return written;
  return trait == Trait::kCostly ? written * static_cast<double>(read) / 16 + written
                                 : std::max(written, static_cast<double>(read));
}

Tensor WithData(const Value& value) {
  if (value.is_constant() || value.tensor.data() != nullptr) return value.tensor;
  return Tensor::Copy(kInt64, value.shape(), Dims::Filled(value.tensor.count(), kUnknown).data());
}

// Nothing if the node has no kernel or fails. It is then left for the run, where it may never be
// reached.
std::deque<Tensor> Compute(const Node& node, const Evaluator& evaluate) {
  std::deque<Tensor> results;
  if (node.rule->trait == Trait::kView) {
    results.emplace_back(node.output()->tensor).Attach(WithData(*node.input(0)).storage());
    return results;
  }
  std::deque<Tensor> operands;
  const BoundNode bound(node, [&](Value* value) {
    if (value->producer == &node) {
      return &results.emplace_back(Tensor::Allocate(value->type(), value->shape()));
    }
    Tensor& operand = operands.emplace_back(WithData(*value));
    operand.set_flag(TENON_CONSTANT, false);  // Nothing is worth packing for one call.
    if (!operand.is_aligned()) operand.CopyToHeap();
    return &operand;
  });
  try {
    if (evaluate(bound)) return results;
  } catch (const Error& error) {
    if (error.code() == TENON_OUT_OF_MEMORY) throw;
  }
  return {};
}

// Converts only the values that are stored.
bool FoldSparseCast(const Node& cast, const Evaluator& evaluate) {
  const Tensor& sparse = cast.input(0)->tensor;
  Node part = cast;
  Value values = {.tensor = *sparse.items()[0]};
  Value converted = {.tensor = Tensor(kFloat32, values.shape()), .producer = &part};
  part.inputs = {&values};
  part.outputs = {&converted};
  const std::deque<Tensor> results = Compute(part, evaluate);
  if (results.empty()) return false;
  cast.output()->MakeConstant(Tensor::Sparse(sparse.shape(), results.front(), *sparse.items()[1]));
  return true;
}

bool SetShapeData(Value& value, const Tensor& data) {
  if (!std::ranges::all_of(data.As<const int64_t>(), IsKnown)) {
    value.tensor.Attach(data.storage());
    return false;
  }
  value.MakeConstant(data);
  return true;
}

}  // namespace

ConstantFolder::ConstantFolder(Model& model, const Evaluator& evaluate)
    : evaluate_(evaluate), allowance_(kLeastAllowance) {
  for (const Value& value : model.values()) {
    if (!value.is_constant() || value.tensor.is_sparse()) continue;
    allowance_ += kPassesOverConstants * static_cast<double>(value.tensor.bytes());
  }
}

bool ConstantFolder::Affords(const Node& node) {
  const std::optional<double> cost = CostOf(node);
  if (!cost || *cost > std::max(allowance_, kTrifle)) return false;
  allowance_ -= *cost;
  return true;
}

bool ConstantFolder::Fold(const Node& node) {
  if (node.rule->trait == Trait::kMeasure) {
    if (!node.output()->tensor.has_size()) return false;
    const Dims measured = Measure(BoundNode(node));
    return SetShapeData(*node.output(),
                        Tensor::Copy(kInt64, node.output()->shape(), measured.data()));
  }
  if (node.Is("Cast") && node.input(0)->tensor.is_sparse()) {
    if (node.output()->type() == kFloat32 && node.input(0)->type() == kFloat16 &&
        FoldSparseCast(node, evaluate_)) {
      return true;
    }
    node.input(0)->tensor.CopyToHeap();
  }
  if (node.rule->trait == Trait::kRandom || node.rule->trait == Trait::kDequantizes) return false;
  if (node.output() != nullptr && node.output()->tensor.kind() != TENON_KIND_TENSOR) return false;
  if (node.rule->signature.empty()) return false;  // A provider's own operator may have state.
  const bool symbolic = HasSymbolicInputs(node) && !ComparesWithNegatives(node);
  if (!(symbolic ? CanCarrySymbols(node) : Affords(node))) return false;
  std::deque<Tensor> results = Compute(node, evaluate_);
  if (results.empty()) return false;
  if (symbolic) return SetShapeData(*node.output(), results.front());
  for (Value* output : node.outputs) {
    if (output == nullptr) continue;
    output->MakeConstant(std::move(results.front()));
    results.pop_front();
  }
  return true;
}

}  // namespace tenon::core
