// RotaryEmbedding, which rotates each head by angles that depend on the token's position.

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
  ParallelItems(context, x.shape[0] * length, x.shape[1] * x.shape[3], [&](int64_t token) {
    // Tables or positions with a batch size of one are broadcast over the batch.
    const int64_t row =
        positions.empty() ? token % (table[0] * length) : positions[token % positions.size()];
    Require(positions.empty() || (row >= 0 && row < table[0]), "the position ", row,
            " is outside the tables of ", table[0]);
    const float* cosines = context.Input<float>(1).data() + row * rotation.pairs;
    const float* sines = context.Input<float>(2).data() + row * rotation.pairs;
    for (int64_t head = 0; head < x.shape[1]; ++head) {
      rotation.Apply(cosines, sines, x.at(token / length, head, token % length),
                     y.at(token / length, head, token % length), x.shape[3]);
    }
  });
}

}  // namespace

Kernel MakeRotaryEmbedding(PrepareContext& /*context*/) { return {RotaryEmbedding}; }

}  // namespace tenon::cpu
