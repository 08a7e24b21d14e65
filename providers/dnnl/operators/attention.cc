// Translates tenon.FusedAttention into two matrix products with a softmax between them. The
// products read and write transposed operands through strides, without copies. The scale and the
// mask are post-ops of the first product. Long sequences are processed in pieces to limit memory.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/joins.h"
#include "providers/dnnl/primitives/products.h"
#include "providers/dnnl/primitives/reductions.h"

namespace tenon::onednn {
namespace {

// A piece has about this many scores. They take 4 MB before the softmax and 4 MB after it.
constexpr int64_t kMaxScores = 1 << 20;
// A piece with fewer queries than this would spend most of its time reading the keys.
constexpr int64_t kMinQueries = 32;
constexpr size_t kQueryAxis = 2;

// Each tensor has four axes: batch, head, row and column.
struct Operands {
  Tensor queries;
  Tensor keys;
  Tensor values;
  std::optional<Tensor> mask;
  float scale;
};

Tensor AttendAtOnce(Builder& builder, const Operands& operands,
                    const std::optional<Layout>& preferred) {
  Result scores = Apply(builder, Multiply(builder, operands.queries, operands.keys),
                        {algorithm::eltwise_linear, operands.scale});
  if (operands.mask) {
    scores = Apply(builder, std::move(scores),
                   {.kind = algorithm::binary_add, .operand = operands.mask});
  }
  const Tensor weights =
      Softmax(builder, SoftmaxKind::kWeights, builder.Finish(std::move(scores)), 3);
  auto product = std::get<Operation>(Multiply(builder, weights, operands.values));
  product.preferred = preferred;
  return builder.Finish(std::move(product));
}

Operands PieceOf(Builder& builder, Operands operands, size_t axis, int64_t first, int64_t length) {
  const auto cut = [&](Tensor& tensor) {
    if (tensor.shape()[axis] > 1) tensor = Slice(builder, tensor, axis, first, length);
  };
  cut(operands.queries);
  if (operands.mask) cut(*operands.mask);
  if (axis != kQueryAxis) {
    cut(operands.keys);
    cut(operands.values);
  }
  return operands;
}

// Computes attention piece by piece. `scores` is the shape of the whole score tensor, which is
// split first by batch, then by head, and then by query, until each piece is small enough.
Tensor Attend(Builder& builder, const Operands& operands, Dims scores,
              const std::optional<Layout>& preferred = {}) {
  size_t axis = 0;
  while (axis < kQueryAxis && scores[axis] == 1) ++axis;
  const int64_t whole = scores[axis];
  const int64_t most = std::max(kMaxScores / ElementCount(Shape(scores).subspan(axis + 1)),
                                axis == kQueryAxis ? kMinQueries : 1);
  if (whole <= most) return AttendAtOnce(builder, operands, preferred);
  std::vector<Tensor> pieces;
  for (int64_t first = 0; first < whole; first += most) {
    scores[axis] = std::min(most, whole - first);
    pieces.push_back(
        Attend(builder, PieceOf(builder, operands, axis, first, scores[axis]), scores));
  }
  return builder.Finish(Join(builder, pieces, axis));
}

}  // namespace

Result TranslateAttention(Node& node) {
  Builder& builder = node.builder();
  const auto order = [&](std::string_view name) {
    return ResolvePermutation(node.attributes().Ints(name), 4);
  };
  const auto operand = [&](size_t index, std::string_view permutation) {
    Tensor tensor = node.Input(index);
    tensor.layout = Transposed(tensor.layout, order(permutation));
    return tensor;
  };
  Operands operands = {operand(0, "q_perm"), operand(1, "k_perm"), operand(2, "v_perm"),
                       std::nullopt, node.attributes().Float("scale")};
  const Shape shape = node.output(0).shape();
  const DataType type = operands.values.type();
  if (operands.values.count() == 0) return builder.Fill(shape, type, 0);
  if (node.input(3)) {
    const Tensor mask = node.Input(3);
    operands.mask = builder.Reshape(mask, WithRank(mask.shape(), 4));
  }

  const Dims forward = order("y_perm");
  const Layout preferred = Transposed(Plain(shape, type), Inverse(forward));
  Dims scores = ShapeOf(preferred);
  scores.back() = operands.values.shape()[2];
  Tensor result = Attend(builder, operands, scores, preferred);
  result.layout = Transposed(result.layout, forward);
  return result;
}

void CheckAttention(PrepareContext& context) {
  if (context.attributes().Int("group") != 1 || context.attributes().Flag("nan_to_zero")) {
    Decline("grouped heads and nan_to_zero run as separate nodes");
  }
  CheckOperands(context);
}

}  // namespace tenon::onednn
