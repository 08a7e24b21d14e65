// com.microsoft.GroupQueryAttention. It applies rotary embedding, appends the new keys and values
// to the KV cache, and computes attention over that cache.

#include <algorithm>
#include <cmath>
#include <vector>

#include "contrib_ops/cpu/key_cache.h"
#include "providers/cpu/attention/heads.h"
#include "providers/cpu/attention/scaled_dot_product.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

using Floats = Heads<float>;

constexpr size_t kCachedKeys = 3;
constexpr size_t kLastPositions = 5;
constexpr size_t kTotal = 6;
constexpr size_t kCosines = 7;
constexpr size_t kSines = 8;
constexpr size_t kPositions = 9;
constexpr size_t kAttentionBias = 10;
constexpr size_t kSinks = 11;
constexpr size_t kKeyScales = 12;
constexpr size_t kQueryNorm = 14;
constexpr size_t kKeyNorm = 15;
constexpr size_t kQueryLengths = 16;

// Computes one run. Where a method takes `index` or `which`, 0 means the queries, 1 the keys and 2
// the values.
class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const KernelContext& context)
      : context_(context),
        attributes_(context.attributes()),
        heads_(attributes_.Int("num_heads")),
        key_heads_(attributes_.Int("kv_num_heads")),
        length_(context.input(0).shape()[1]),
        total_(context.Input<int32_t>(kTotal)[0]),
        buffer_(context.input(kCachedKeys) ? context.input(kCachedKeys).shape()[2] : 0),
        window_(attributes_.Int("local_window_size")),
        slides_(attributes_.Flag("sliding_window_cache")),
        capacity_(slides_ ? buffer_ : std::max(total_, buffer_)),
        is_first_prompt_(length_ == total_ && !context.input(kQueryLengths)) {
    for (int64_t batch = 0; batch < context.input(0).shape()[0]; ++batch) Plan(batch);
    for (size_t batch = 0; batch < steps_.size(); ++batch) {
      const CacheStep step = steps_[batch];
      const int64_t dropped = pasts_[batch] - step.resident;
      origins_.push_back(!slides_ ? 0 : staging_ > 0 ? dropped : dropped + step.evicted);
      lengths_[batch] -= origins_.back();
    }
  }

  void Run() const {
    if (steps_.empty()) return;
    Attention<float> attention = {.q = Rotated(Fresh(0)),
                                  .k = Present(1, Rotated(Fresh(1))),
                                  .v = Present(2, Fresh(2)),
                                  .y = Floats::Of(context_.output(0), heads_),
                                  .group = heads_ / key_heads_};
    const float scale = attributes_.Float("scale");
    attention.scale = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(attention.q.shape[3]));
    attention.cap = attributes_.Float("softcap");
    attention.lengths = lengths_;
    attention.erases_hidden = true;
    if (attributes_.Flag("causal")) {
      attention.visible = [&](int64_t batch, int64_t query) {
        const int64_t end = pasts_[batch] - origins_[batch] + query + 1;
        return KeyRange{window_ >= 0 ? end - window_ : 0, end};
      };
    }
    if (const TensorView scores = context_.output(3)) {
      Require(std::ranges::max(lengths_) <= total_, "seqlens_k is past the total of ", total_);
      attention.k.shape[2] = attention.v.shape[2] = total_;
      attention.scores = Floats::Of(scores);
      attention.stage = attributes_.Int("qk_output") == 1 ? Attention<float>::Stage::kMasked
                                                          : Attention<float>::Stage::kWeights;
    }
    if (context_.input(kAttentionBias)) attention.mask = Bias(attention.k.shape[2]);
    attention.sinks = context_.Input<float>(kSinks).data();
    if (attention.sinks == nullptr && attributes_.Int("smooth_softmax") == 1) {
      attention.sinks = std::fill_n(context_.Scratch<float>(heads_), heads_, 0.0F) - heads_;
    }
    attention.Run(context_);
  }

 private:
  // Returns how many rows the cache holds after a sequence has reached `positions` tokens. Whenever
  // a sliding cache is full, it drops all rows that have left the window.
  int64_t Resident(int64_t positions) const {
    if (!slides_ || positions <= buffer_) return positions;
    const int64_t gap = buffer_ - window_ + 1;
    return positions - gap * CeilDiv(positions - buffer_, gap);
  }

  // Plans and checks the update of one sequence's cache. The new tokens may end in padding, either
  // in a first prompt or as query_seqlens says. A node without new keys borrows a cache to which
  // they have already been appended.
  void Plan(int64_t batch) {
    const int64_t end = context_.Input<int32_t>(kLastPositions)[batch] + int64_t{1};
    const std::span<const int32_t> given = context_.Input<int32_t>(kQueryLengths);
    const int64_t tokens = given.empty() ? length_ : given[batch];
    Require(tokens >= 0 && tokens <= length_, "query_seqlens of ", tokens, " does not fit ",
            length_, " new tokens");
    const int64_t past = is_first_prompt_ ? 0 : end - tokens;
    const bool borrows = Fresh(1).shape[2] < length_;
    CacheStep step = {Resident(borrows ? end : past), borrows ? 0 : tokens, 0};
    if (slides_) step.evicted = step.resident + step.fresh - Resident(end);
    Require(end > 0 && past >= 0 && step.resident <= buffer_ && step.evicted >= 0 &&
                (slides_ ? end == past + step.fresh : end <= capacity_),
            "seqlens_k of ", end - 1, " does not fit ", tokens, " new tokens, a cache of ", buffer_,
            " and a total of ", total_);
    if (step.evicted > 0 && step.resident - step.evicted < window_ - 1) {
      staging_ = buffer_ + length_;
    }
    steps_.push_back(step);
    pasts_.push_back(past);
    lengths_.push_back(borrows ? end : std::min(end, past + tokens));
  }

  // Returns the new queries, keys or values. All three may be packed into the first input.
  Floats Fresh(size_t index) const {
    const int64_t heads = index == 0 ? heads_ : key_heads_;
    if (context_.input(1)) return Floats::Of(context_.input(index), heads);
    const int64_t first = index == 0 ? 0 : index == 1 ? heads_ : heads_ + key_heads_;
    return Floats::Of(context_.input(0), heads_ + 2 * key_heads_).Part(1, first, heads);
  }

  // Returns the position of token t for rotary embedding. A first prompt counts up from the first
  // element of position_ids.
  int64_t Position(int64_t batch, int64_t t) const {
    const std::span<const int64_t> given = context_.Input<int64_t>(kPositions);
    if (given.empty()) return pasts_[batch] + t;
    if (is_first_prompt_ || given.size() == 1) return given[0] + t;
    Require(std::ssize(given) >= std::ssize(steps_) * length_,
            "expected one of position_ids for each token");
    return given[batch * length_ + t];
  }

  Floats Rotated(const Floats& x) const {
    if (!attributes_.Flag("do_rotary")) return x;
    Require(static_cast<bool>(context_.input(kCosines)), "do_rotary needs cosines and sines");
    const Shape table = context_.input(kCosines).shape();
    const Rotation rotation = {table[1], attributes_.Flag("rotary_interleaved")};
    Require(2 * rotation.pairs <= x.shape[3], "tables of shape ", table,
            " do not fit heads of shape ", x.shape);
    const Floats y = Floats::InScratch(context_, x.shape);
    ParallelItems(context_, x.shape[0] * x.shape[2], x.shape[1] * x.shape[3], [&](int64_t token) {
      const int64_t batch = token / length_;
      const int64_t t = token % length_;
      const bool is_padding = context_.input(kQueryLengths) && t >= steps_[batch].fresh;
      const int64_t row = is_padding ? 0 : Position(batch, t);
      Require(row >= 0 && row < table[0], "the position ", row, " is outside the tables of ",
              table[0]);
      for (int64_t head = 0; head < x.shape[1]; ++head) {
        rotation.Apply(context_.Input<float>(kCosines).data() + row * rotation.pairs,
                       context_.Input<float>(kSines).data() + row * rotation.pairs,
                       x.at(batch, head, t), y.at(batch, head, t), x.shape[3]);
      }
    });
    return y;
  }

  // Updates the cache of keys or of values, and returns the rows to attend to.
  Floats Present(size_t which, const Floats& fresh) const {
    const KeyCache cache(context_, steps_, context_.input(kCachedKeys + which - 1),
                         context_.Input<float>(kKeyScales + which - 1), fresh);
    // The output may share its memory with the past cache, so the staged copy is written first.
    std::byte* staged = staging_ > 0 ? cache.Scratch(staging_) : nullptr;
    if (staging_ > 0) cache.Write(staged, staging_, staging_, /*evicts=*/false);
    const TensorView output = context_.output(which);
    auto* present = output ? static_cast<std::byte*>(output.data()) : cache.Scratch(capacity_);
    const int64_t pitch = output ? output.extents()[2] : capacity_;
    cache.Write(present, capacity_, pitch, /*evicts=*/true);
    return staging_ > 0 ? cache.Read(staged, staging_, staging_, lengths_)
                        : cache.Read(present, capacity_, pitch, lengths_);
  }

  // Returns the attention bias with a column for each row of the cache. The input has a column for
  // each position in the sequence, which differs if the cache slides.
  Floats Bias(int64_t rows) const {
    Floats bias = Floats::Of(context_.input(kAttentionBias));
    for (size_t batch = 0; batch < steps_.size(); ++batch) {
      Require(bias.shape[3] >= (context_.output(3) ? total_ : origins_[batch] + lengths_[batch]),
              "a bias of shape ", bias.shape, " does not fit the scores");
    }
    if (!slides_) {
      bias.shape[3] = rows;  // No query sees a key beyond the bias's last column.
      return bias;
    }
    const Floats shifted =
        Floats::InScratch(context_, Dims{std::ssize(steps_), bias.shape[1], bias.shape[2], rows});
    for (int64_t batch = 0; batch < shifted.shape[0]; ++batch) {
      bias.Part(0, batch, 1)
          .Part(3, origins_[batch], lengths_[batch])
          .CopyTo(context_, shifted.Part(0, batch, 1));
    }
    return shifted;
  }

  const KernelContext& context_;
  Attributes attributes_;
  int64_t heads_;
  int64_t key_heads_;
  int64_t length_;
  int64_t total_;
  int64_t buffer_;  // The length of the past cache.
  int64_t window_;
  bool slides_;
  int64_t capacity_;  // The length of the present cache.
  bool is_first_prompt_;
  // If this run evicts rows that its own queries must see, the queries attend to a staged copy of
  // the cache that keeps those rows. This is the length of that copy, or 0 if there is none.
  int64_t staging_ = 0;

  // These have one entry for each sequence of the batch.
  std::vector<CacheStep> steps_;
  std::vector<int64_t> pasts_;    // The position of the first query.
  std::vector<int64_t> origins_;  // The position of the first row that is attended to.
  std::vector<int64_t> lengths_;  // The number of rows that are attended to.
};

}  // namespace

void CheckGroupQueryAttention(PrepareContext& context) {
  if (context.input(kQueryNorm) || context.input(kKeyNorm)) {
    Fail(TENON_UNSUPPORTED, "q_norm_weight and k_norm_weight are not implemented");
  }
  const TensorView cache = context.input(kCachedKeys);
  if (cache && !(kFloat | kBytes).contains(cache.type())) {
    Fail(TENON_UNSUPPORTED, "no kernel for a cache of ", cache.type());
  }
}

Kernel MakeGroupQueryAttention(PrepareContext& /*context*/) {
  return {.run = [](KernelContext& context) { GroupQueryAttention(context).Run(); },
          .in_place = {0, 1U << kCachedKeys, 1U << (kCachedKeys + 1)},
          .spare_inputs = 3U << kCachedKeys,
          .extends = {0, 1U << kCachedKeys, 1U << (kCachedKeys + 1)}};
}

}  // namespace tenon::cpu
