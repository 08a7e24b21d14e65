// RotaryEmbedding, which rotates each head by angles that depend on the token's position.

#include <algorithm>
#include <array>

#include "providers/cpu/attention/heads.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void RotaryEmbedding(const KernelContext& context) {
  const int64_t heads = context.attributes().Int("num_heads", 1);
  const auto x = Heads<float>::Of(context.input(0), heads);
  const auto y = Heads<float>::Of(context.output(0), heads);
  const Shape table = context.input(1).shape();
  const Rotation rotation = {table.back(), context.attributes().Flag("interleaved")};
  const std::span<const int64_t> positions = context.Input<int64_t>(3);
  const int64_t length = x.shape[2];
  // A task takes a few tokens through all heads. It visits them in the order in which they lie in
  // memory, and their angles stay in the cache.
  constexpr int64_t kMostTokens = 64;
  const int64_t group = x.strides[1] > x.strides[2] ? kMostTokens : 1;
  const int64_t groups = CeilDiv(length, group);
  const auto row_of = [&](int64_t token) {
    // Tables or positions with a batch size of one are broadcast over the batch.
    const int64_t row =
        positions.empty() ? token % (table[0] * length) : positions[token % positions.size()];
    Require(positions.empty() || (row >= 0 && row < table[0]), "the position ", row,
            " is outside the tables of ", table[0]);
    return row;
  };
  const float* cosines = context.Input<float>(1).data();
  const float* sines = context.Input<float>(2).data();
  ParallelItems(context, x.shape[0] * groups, group * x.shape[1] * x.shape[3], [&](int64_t task) {
    const int64_t batch = task / groups;
    const int64_t first = task % groups * group;
    const int64_t count = std::min(group, length - first);
    std::array<int64_t, kMostTokens> starts;
    for (int64_t i = 0; i < count; ++i) {
      starts[i] = row_of(batch * length + first + i) * rotation.pairs;
    }
    for (int64_t head = 0; head < x.shape[1]; ++head) {
      for (int64_t i = 0; i < count; ++i) {
        rotation.Apply(cosines + starts[i], sines + starts[i], x.at(batch, head, first + i),
                       y.at(batch, head, first + i), x.shape[3]);
      }
    }
  });
}

}  // namespace

Kernel MakeRotaryEmbedding(PrepareContext& /*context*/) { return {RotaryEmbedding}; }

}  // namespace tenon::cpu
