// Generators for the operators on matrices in block CSR, which docs/sparse.md defines.

#include <string>
#include <vector>

#include "tenon/geometry.hpp"
#include "tenon/node.hpp"
#include "tools/conformance/generators.h"

namespace tenon::conformance {
namespace {

// Which blocks of a matrix are stored.
struct SparsePattern {
  int64_t rows;
  int64_t columns;
  int64_t block;
  Dims stored{};  // The shape of the values.
  std::string indices{};
  std::string offsets{};
};

// Some rows are empty, the blocks of a row are out of order, and the last blocks may reach past the
// edges of the matrix.
SparsePattern AnyPattern(Draft& draft, const Dims& stack) {
  SparsePattern pattern = {draft.Size(), draft.Size(), draft.OneOf({1, 1, 4, 8, 16}), stack};
  const int64_t width = CeilDiv(pattern.columns, pattern.block);
  std::vector<int64_t> indices;
  std::vector<int64_t> offsets = {0};
  for (int64_t row = 0; row < pattern.rows; row += pattern.block) {
    const std::vector<int64_t> order = draft.Permutation(width);
    indices.insert(indices.end(), order.begin(),
                   order.begin() + draft.Pick(row == 0 ? 1 : 0, width));
    offsets.push_back(std::ssize(indices));
  }
  const ElementType type = draft.OneOf({kInt32, kInt64});
  pattern.indices = draft.OtherOperand(TensorOf({std::ssize(indices)}, indices, type));
  pattern.offsets = draft.OtherOperand(TensorOf({std::ssize(offsets)}, offsets, type));
  pattern.stored.push_back(std::ssize(indices));
  if (pattern.block > 1) pattern.stored.append(Dims{pattern.block, pattern.block});
  return pattern;
}

Dims AnyStack(Draft& draft) { return Dims::Filled(draft.Pick(0, 1), 2); }

// Adds a node whose first four inputs are a sparse matrix.
Node& AddSparse(Draft& draft, std::string_view op, const SparsePattern& pattern) {
  Node& node = draft.AddIn(kTenonDomain, 1, op,
                           {draft.FedInput(pattern.stored, {-2, 2}, draft.type()), pattern.indices,
                            pattern.offsets, draft.Ints({pattern.rows, pattern.columns})});
  node.attributes["block"] = pattern.block;
  return node;
}

}  // namespace

void GenerateSparseMatMul(Draft& draft, std::string_view op) {
  const SparsePattern pattern = AnyPattern(draft, AnyStack(draft));
  const int64_t transpose = draft.Pick(0, 1);
  Dims b = AnyStack(draft);
  b.append(Dims{transpose == 1 ? pattern.rows : pattern.columns, draft.Size()});
  Node& node = AddSparse(draft, op, pattern);
  node.inputs.push_back(draft.OtherOperand(b));
  node.attributes["transA"] = transpose;
}

void GenerateSampledMatMul(Draft& draft, std::string_view op) {
  const SparsePattern pattern = AnyPattern(draft, {});
  const int64_t depth = draft.Size();
  const int64_t transpose_a = draft.Pick(0, 1);
  const int64_t transpose_b = draft.Pick(0, 1);
  Dims a = AnyStack(draft);
  Dims b = AnyStack(draft);
  a.append(transpose_a == 1 ? Dims{depth, pattern.rows} : Dims{pattern.rows, depth});
  b.append(transpose_b == 1 ? Dims{pattern.columns, depth} : Dims{depth, pattern.columns});
  Node& node = draft.AddIn(kTenonDomain, 1, op,
                           {draft.FedInput(a, {}, draft.type()), draft.OtherOperand(b, kSmall),
                            pattern.indices, pattern.offsets});
  node.attributes = {{"block", pattern.block}, {"transA", transpose_a}, {"transB", transpose_b}};
}

void GenerateSparseSoftmax(Draft& draft, std::string_view op) {
  const SparsePattern pattern = AnyPattern(draft, AnyStack(draft));
  Node& node = AddSparse(draft, op, pattern);
  if (op == "SparseSoftmax") return draft.MaybeSet(node, "causal", draft.Pick(0, 1));
  node.inputs.push_back(draft.OtherOperand(pattern.stored));
}

// Generates SparseGather or SparseUpdateRows. A row may be chosen twice, or counted from the end.
void GenerateSparseRows(Draft& draft, std::string_view op) {
  const SparsePattern pattern = AnyPattern(draft, {});
  const auto rows = static_cast<double>(pattern.rows);
  Dims chosen = Dims::Filled(draft.Pick(1, 2), draft.Pick(1, 4));
  Node& node = AddSparse(draft, op, pattern);
  node.inputs.push_back(
      draft.OtherOperand(chosen, {-rows, rows - 1}, draft.OneOf({kInt32, kInt64})));
  if (op == "SparseGather") return;
  chosen.push_back(pattern.columns);
  node.inputs.insert(node.inputs.end(),
                     {draft.OtherOperand(chosen), draft.OtherOperand({}, kSmall)});
}

}  // namespace tenon::conformance
