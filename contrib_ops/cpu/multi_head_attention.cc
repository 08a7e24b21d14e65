// com.microsoft.MultiHeadAttention, which also serves Attention, QAttention and
// DecoderMaskedMultiHeadAttention of that domain.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "providers/cpu/attention/scaled_dot_product.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

using Floats = Heads<float>;

constexpr size_t kProjectionBias = 3;
constexpr size_t kPadding = 4;
constexpr size_t kScoreBias = 5;
constexpr size_t kPastKeys = 6;
constexpr size_t kPastLength = 8;
constexpr size_t kBeams = 9;

// Computes one run. Where a method takes `which`, 0 means the queries, 1 the keys and 2 the values.
class MultiHeadAttention {
 public:
  explicit MultiHeadAttention(const KernelContext& context)
      : context_(context),
        heads_(context.attributes().Int("num_heads")),
        is_buffer_(context.input(kPastKeys) && context.input(kPastLength)),
        past_(is_buffer_                 ? context.Input<int32_t>(kPastLength)[0]
              : context.input(kPastKeys) ? context.input(kPastKeys).shape()[2]
                                         : 0),
        y_(Floats::Of(context.output(0), heads_)),
        total_(past_ + Given(1).shape[2]) {}

  void Run() const {
    Attention<float> attention = {
        .q = Biased(0), .k = GatherBeams(Present(1)), .v = GatherBeams(Present(2)), .y = y_};
    const float scale = context_.attributes().Float("scale");
    attention.scale = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(attention.q.shape[3]));
    attention.mask = Mask();
    if (context_.attributes().Int("unidirectional") == 1) {
      // The last query sees every key, also where there are more new keys than queries.
      attention.visible = [this](int64_t /*batch*/, int64_t query) {
        return KeyRange{0, query + 1 == y_.shape[2] ? total_ : past_ + query + 1};
      };
    }
    if (context_.output(3)) attention.scores = Floats::Of(context_.output(3));
    attention.stage = Attention<float>::Stage::kMasked;
    attention.Run(context_);
    if (context_.output(3) && attention.visible) MarkFutureKeys(attention);
  }

 private:
  // In the output of scores, gives each key in a query's future the lowest finite number instead of
  // -infinity.
  void MarkFutureKeys(const Attention<float>& attention) const {
    for (int64_t item = 0; item < y_.shape[0] * heads_; ++item) {
      for (int64_t query = 0; query < y_.shape[2]; ++query) {
        float* row = attention.scores.at(item / heads_, item % heads_, query);
        std::replace(row + std::min(attention.visible(0, query).end, total_), row + total_,
                     -INFINITY, std::numeric_limits<float>::lowest());
      }
    }
  }

  // Returns the new queries, keys or values. They may have an input each, or be packed as QKV in
  // input 0 or as KV in input 1.
  Floats Given(size_t which) const {
    const size_t last = context_.input(1) ? 1 : 0;
    if (context_.input(2) || which < last) return Floats::Of(context_.input(which), heads_);
    const Shape shape = context_.input(last).shape();
    const Dims order = {0, 2, 1, 4};
    const float* data = context_.Input<float>(last).data() + (which - last) * shape[4];
    return {const_cast<float*>(data), Permute(shape, order), Permute(Strides(shape), order)};
  }

  // Adds the projection's bias. Keys and values that come already split into heads (with four axes)
  // include their bias.
  Floats Biased(size_t which) const {
    const Floats x = Given(which);
    const TensorView own = context_.input(which);
    if (!context_.input(kProjectionBias) || (own && own.rank() == 4)) return x;
    const int64_t size = x.shape[3];
    const float* bias =
        context_.Input<float>(kProjectionBias).data() + which * heads_ * Given(0).shape[3];
    const Floats sum = Floats::InScratch(context_, x.shape);
    ParallelItems(context_, x.shape[0] * heads_, x.shape[2] * size, [&](int64_t item) {
      const int64_t head = item % heads_;
      for (int64_t t = 0; t < x.shape[2]; ++t) {
        const float* row = x.at(item / heads_, head, t);
        std::transform(row, row + size, bias + head * size, sum.at(item / heads_, head, t),
                       std::plus());
      }
    });
    return sum;
  }

  // Concatenates the past and the new keys or values. The result is written to the node's output if
  // that is present.
  Floats Present(size_t which) const {
    const Floats fresh = Biased(which);
    const TensorView past = context_.input(kPastKeys + which - 1);
    const TensorView output = context_.output(which);
    if (!past && !output) return fresh;
    Dims shape = fresh.shape;
    shape[2] = is_buffer_ ? past.shape()[2] : total_;
    const Floats present = output ? Floats::Of(output) : Floats::InScratch(context_, shape);
    if (past && past.data() != present.data) Floats::Of(past).CopyTo(context_, present);
    fresh.CopyTo(context_, present.Part(2, past_, fresh.shape[2]));
    return present.Part(2, 0, total_);
  }

  // In a step of beam search, gathers each past position from the beam that cache_indirection names
  // for it. Otherwise returns the cache as it is.
  Floats GatherBeams(const Floats& cache) const {
    const TensorView beams = context_.input(kBeams);
    if (!is_buffer_ || !beams || y_.shape[2] != 1) return cache;
    const int64_t width = beams.shape()[1];
    const Floats own = Floats::InScratch(context_, cache.shape);
    ParallelItems(context_, y_.shape[0] * heads_, total_ * cache.shape[3], [&](int64_t item) {
      const int64_t batch = item / heads_;
      const int32_t* origins = beams.As<const int32_t>().data() + batch * beams.shape()[2];
      for (int64_t t = 0; t < total_; ++t) {
        const int64_t beam = t < past_ ? origins[t] : batch % width;
        Require(beam >= 0 && beam < width, "cache_indirection names beam ", beam, " of ", width);
        std::copy_n(cache.at(batch - batch % width + beam, item % heads_, t), cache.shape[3],
                    own.at(batch, item % heads_, t));
      }
    });
    return own;
  }

  // Writes what the padding mask adds to the scores of one query.
  void WritePadding(int64_t batch, int64_t query, float* terms) const {
    const float hidden = context_.attributes().Float("mask_filter_value");
    const Shape shape = context_.input(kPadding).shape();
    const std::span<const int32_t> mask = context_.Input<int32_t>(kPadding);
    if (shape.size() == 1) {
      const int64_t start = shape[0] == 2 * y_.shape[0] ? mask[y_.shape[0] + batch] : 0;
      for (int64_t i = 0; i < total_; ++i) terms[i] = i >= start && i < mask[batch] ? 0 : hidden;
      return;
    }
    const Dims steps = BroadcastStrides(shape, shape.size());
    const int32_t* row = &mask[batch * steps[0] + (shape.size() == 3 ? query * steps[1] : 0)];
    for (int64_t i = 0; i < total_; ++i) terms[i] = row[i * steps.back()] > 0 ? 0 : hidden;
  }

  // Returns the sum of the padding mask and the attention bias. A padding mask of one column is a
  // placeholder that exporters write, and hides nothing.
  Floats Mask() const {
    if (total_ == 0) return {};
    const TensorView padding = context_.input(kPadding);
    const TensorView given = context_.input(kScoreBias);
    const Floats bias =
        given ? Floats::Of(given.As<const float>().data(), given.shape(), FirstAxes(4)) : Floats();
    if (!padding || (padding.rank() == 2 && padding.shape()[1] < total_)) return bias;
    const Dims own = {y_.shape[0], 1, padding.rank() == 3 ? y_.shape[2] : 1, total_};
    const Dims shape = given ? Broadcast(own, bias.shape) : own;
    const Floats sum = Floats::InScratch(context_, shape);
    ParallelItems(context_, shape[0] * shape[1], shape[2] * total_, [&](int64_t item) {
      const int64_t batch = item / shape[1];
      for (int64_t query = 0; query < shape[2]; ++query) {
        float* terms = sum.at(batch, item % shape[1], query);
        WritePadding(batch, query, terms);
        if (!given) continue;
        const float* more = bias.at(batch, item % shape[1], query);
        for (int64_t i = 0; i < total_; ++i) terms[i] += more[i * bias.strides[3]];
      }
    });
    return sum;
  }

  const KernelContext& context_;
  int64_t heads_;
  bool is_buffer_;  // Whether the past cache is a preallocated buffer with space for the new keys.
  int64_t past_;
  Floats y_;
  int64_t total_;
};

}  // namespace

Kernel MakeMultiHeadAttention(PrepareContext& context) {
  return {.run = [](KernelContext& context) { MultiHeadAttention(context).Run(); },
          .in_place = {0, 1U << kPastKeys, 1U << (kPastKeys + 1)},
          .spare_inputs = 3U << kPastKeys | InputsWithFourAxes(context, {1, 2}),
          .extends = {0, 1U << kPastKeys, 1U << (kPastKeys + 1)}};
}

}  // namespace tenon::cpu
