#include "providers/cpu/attention/few_queries.h"

#include <algorithm>

#include "providers/cpu/attention/softmax_weights.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/matmul/row_products.h"

namespace tenon::cpu {
namespace {

// The keys are always taken in chunks of this many, whose sums are added in order. So the result is
// the same whether or not threads share a head. A chunk of values fits the level-1 cache.
constexpr int64_t kChunkKeys = 128;

// Below, a "head" is a head of keys in one sequence, and its "rows" are all the queries of all the
// query heads that share it.
class InPlaceAttention {
 public:
  InPlaceAttention(const Context& context, const Attention<float>& attention)
      : context_(context),
        a_(attention),
        softmax_(IsaOf(context), attention),
        key_heads_(a_.y.shape[1] / a_.group),
        heads_(a_.y.shape[0] * key_heads_),
        queries_(a_.y.shape[2]),
        rows_(a_.group * queries_),
        head_size_(a_.q.shape[3]),
        value_size_(a_.v.shape[3]),
        chunks_(CeilDiv(a_.v.shape[2], kChunkKeys)),
        stride_((softmax_.needs_spare_row() ? 2 : 1) * softmax_.row_size()),
        reaches_(context.Scratch<KeyReach>(heads_)),
        scores_(context.Scratch<float>(heads_ * rows_ *
                                       (stride_ + head_size_ + chunks_ * value_size_ + 1))),
        gathered_(scores_ + heads_ * rows_ * stride_),
        sums_(gathered_ + heads_ * rows_ * head_size_),
        totals_(sums_ + heads_ * rows_ * chunks_ * value_size_) {}

  // Threads normally take whole heads. If the heads do not divide evenly among them and the cache
  // is long, they take chunks instead, which makes them wait for each other between the stages.
  void Run() const {
    constexpr int64_t kLeastChunksToShare = 4;
    const int64_t threads = context_.threads();
    const int64_t chunk_cost = kChunkKeys * head_size_;
    if (heads_ % threads == 0 || heads_ >= 8 * threads || chunks_ < kLeastChunksToShare) {
      return ParallelItems(context_, heads_, 2 * chunks_ * chunk_cost, [&](int64_t head) {
        Start(head);
        for (int64_t chunk = 0; chunk < chunks_; ++chunk) Score(head, chunk);
        for (int64_t row = 0; row < rows_; ++row) Weigh(head, row);
        for (int64_t chunk = 0; chunk < chunks_; ++chunk) Mix(head, chunk);
        Finish(head);
      });
    }
    for (int64_t head = 0; head < heads_; ++head) Start(head);
    ParallelItems(context_, heads_ * chunks_, chunk_cost,
                  [&](int64_t i) { Score(i / chunks_, i % chunks_); });
    ParallelItems(context_, heads_ * rows_, 4 * a_.v.shape[2],
                  [&](int64_t i) { Weigh(i / rows_, i % rows_); });
    ParallelItems(context_, heads_ * chunks_, chunk_cost,
                  [&](int64_t i) { Mix(i / chunks_, i % chunks_); });
    for (int64_t head = 0; head < heads_; ++head) Finish(head);
  }

 private:
  int64_t BatchOf(int64_t head) const { return head / key_heads_; }
  int64_t QueryHeadOf(int64_t head, int64_t row) const {
    return head % key_heads_ * a_.group + row / queries_;
  }
  float* RowOf(const Heads<float>& tensor, int64_t head, int64_t row) const {
    return tensor.at(BatchOf(head), QueryHeadOf(head, row), row % queries_);
  }
  // The keys or the values of a chunk, of the first `count` in the cache.
  StridedRows ChunkOf(const Heads<float>& cache, int64_t head, int64_t chunk, int64_t count) const {
    const int64_t first = std::min(chunk * kChunkKeys, count);
    return {cache.at(BatchOf(head), head % key_heads_, first), cache.strides[2],
            std::min(kChunkKeys, count - first), cache.shape[3]};
  }
  int64_t ValuesOf(int64_t head) const {
    return std::min(reaches_[head].keys, softmax_.Length(BatchOf(head)));
  }
  float* SumsOf(int64_t head, int64_t chunk) const {
    return sums_ + (head * chunks_ + chunk) * rows_ * value_size_;
  }

  // Gathers the head's queries, and finds the keys that any of them must visit.
  void Start(int64_t head) const {
    KeyReach all = {0, false};
    auto checked = softmax_.StartCheck(BatchOf(head));
    for (int64_t row = 0; row < rows_; ++row) {
      std::copy_n(RowOf(a_.q, head, row), head_size_,
                  gathered_ + (head * rows_ + row) * head_size_);
      if (row % queries_ != 0) continue;
      const KeyReach own =
          softmax_.PlanBlock({BatchOf(head), QueryHeadOf(head, row), 0, queries_}, checked);
      all = {std::max(all.keys, own.keys), all.may_give_nan || own.may_give_nan};
    }
    reaches_[head] = all;
  }

  void Score(int64_t head, int64_t chunk) const {
    DotRows(IsaOf(context_), {gathered_ + head * rows_ * head_size_, head_size_, rows_, head_size_},
            ChunkOf(a_.k, head, chunk, reaches_[head].keys),
            scores_ + head * rows_ * stride_ + chunk * kChunkKeys, stride_);
  }

  void Weigh(int64_t head, int64_t row) const {
    float* scores = scores_ + (head * rows_ + row) * stride_;
    totals_[head * rows_ + row] =
        softmax_.Compute(BatchOf(head), QueryHeadOf(head, row), row % queries_, reaches_[head],
                         scores, scores + softmax_.row_size());
  }

  void Mix(int64_t head, int64_t chunk) const {
    const StridedRows values = ChunkOf(a_.v, head, chunk, ValuesOf(head));
    if (values.count == 0) return;
    SumRows(IsaOf(context_),
            {scores_ + head * rows_ * stride_ + chunk * kChunkKeys, stride_, rows_, values.count},
            values, SumsOf(head, chunk));
  }

  void Finish(int64_t head) const {
    const int64_t size = value_size_;
    for (int64_t row = 0; row < rows_; ++row) {
      float* __restrict result = RowOf(a_.y, head, row);
      std::fill_n(result, size, 0.0F);
      for (int64_t chunk = 0; chunk < CeilDiv(ValuesOf(head), kChunkKeys); ++chunk) {
        const float* sums = SumsOf(head, chunk) + row * size;
        for (int64_t i = 0; i < size; ++i) result[i] += sums[i];
      }
      softmax_.Divide(result, totals_[head * rows_ + row]);
    }
  }

  const Context& context_;
  const Attention<float>& a_;
  SoftmaxWeights<float> softmax_;
  int64_t key_heads_;
  int64_t heads_;
  int64_t queries_;
  int64_t rows_;
  int64_t head_size_;
  int64_t value_size_;
  int64_t chunks_;
  int64_t stride_;  // The distance between rows of scores.

  KeyReach* reaches_;  // [head]
  float* scores_;      // [head][row][key]
  float* gathered_;    // [head][row][column], the queries
  float* sums_;        // [head][chunk][row][column]
  float* totals_;      // [head][row], the softmax's divisors
};

}  // namespace

// Packing a key takes about as long as the products of 16 queries lose by reading it in place. The
// packed products work on one query head at a time, so they also need several queries for each.
bool HasFewQueries(const Attention<float>& attention) {
  const int64_t queries = attention.y.shape[2];
  return (queries <= 4 || queries * attention.group <= 12) && attention.k.strides[3] == 1 &&
         attention.v.strides[3] == 1;
}

void AttendInPlace(const Context& context, const Attention<float>& attention) {
  InPlaceAttention(context, attention).Run();
}

}  // namespace tenon::cpu
