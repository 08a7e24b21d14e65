// Each task packs the keys and values of one head. It then takes the queries of that head in
// blocks, whose scores stay in the cache. A few queries, as in decoding, go to few_queries.h.

#include "providers/cpu/attention/scaled_dot_product.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "providers/cpu/attention/few_queries.h"
#include "providers/cpu/attention/rounded_head.h"
#include "providers/cpu/attention/softmax_weights.h"
#include "providers/cpu/matmul/right_matrix.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kBlockRows = 8 * kTileRows;

// The keys and values of one head, packed in their own type. RoundedHead has the same methods.
template <class T>
struct PackedHead {
  void Score(Rows<const T> queries, int64_t rows, int64_t count, Rows<T> scores) const {
    keys.FirstColumns(count).Multiply(nullptr, rows, queries, scores);
  }
  void TakeWeights(int64_t /*row*/, const T* /*weights*/, int64_t /*count*/) const {}
  T Mix(Rows<const T> weights, int64_t rows, int64_t count, Rows<T> result) const {
    values.FirstRows(count).Multiply(nullptr, rows, weights, result);
    return 1;
  }

  RightMatrix<T> keys;
  RightMatrix<T> values;
};

template <class T>
class HeadTasks {
 public:
  HeadTasks(const Context& context, const Attention<T>& attention)
      : context_(context),
        a_(attention),
        softmax_(IsaOf(context), attention),
        isa_(IsaOf(context)),
        keys_(a_.v.shape[2]),
        head_size_(a_.q.shape[3]),
        value_size_(a_.v.shape[3]),
        stride_(softmax_.row_size()),
        rounds_(RightMatrix<T>::kIsPacked && RoundsToInt16(context) && a_.v.strides[3] == 1 &&
                RoundedHead::Pays(a_.y.shape[2] * a_.group, keys_, head_size_, value_size_)) {}

  void Run() const {
    const int64_t key_heads = a_.y.shape[1] / a_.group;
    const int64_t count = a_.y.shape[0] * key_heads;
    const int64_t queries = a_.y.shape[2];
    // If there are too few heads for the threads, the queries of each head are split into parts,
    // although each part then packs the keys again.
    const int64_t threads = context_.threads();
    const int64_t parts = count >= 4 * threads ? 1
                                               : std::min(threads / std::gcd(count, threads),
                                                          CeilDiv(queries, kBlockRows));
    const int64_t scores_size = (kBlockRows + 1) * stride_;
    const int64_t worker_size =
        scores_size + std::max(PackedKeysSize() + PackedValuesSize(), RoundedSize());
    T* scratch = context_.Scratch<T>(threads * worker_size);
    context_.ParallelFor(count * parts, [&](int64_t task, int worker) {
      const int64_t part = task % parts;
      const QueryRange own = {task / parts / key_heads, task / parts % key_heads * a_.group,
                              queries * part / parts, queries * (part + 1) / parts};
      T* scores = scratch + worker * worker_size;
      RunHead(own, scores, scores + scores_size);
    });
  }

 private:
  int64_t PackedKeysSize() const { return RightMatrix<T>::BufferSize(isa_, head_size_, keys_); }
  int64_t PackedValuesSize() const { return RightMatrix<T>::BufferSize(isa_, keys_, value_size_); }
  int64_t RoundedSize() const {
    if (!TENON_INT16_MATH || !rounds_) return 0;
    return RoundedHead::BufferSize(SettingsOf(context_), kBlockRows, keys_, head_size_,
                                   value_size_);
  }

  void RunHead(const QueryRange& queries, T* scores, T* buffer) const {
    const int64_t head = queries.first_head / a_.group;
    const int64_t count = softmax_.KeysInUse(queries.batch);
    const Matrix keys = {a_.k.at(queries.batch, head), head_size_, count, a_.k.strides[3],
                         a_.k.strides[2]};
    const Matrix values = {a_.v.at(queries.batch, head), count, value_size_, a_.v.strides[2],
                           a_.v.strides[3]};
    if constexpr (RightMatrix<T>::kIsPacked && TENON_INT16_MATH) {
      if (rounds_) {
        if (const auto rounded = RoundedHead::Of(SettingsOf(context_), keys, values, buffer)) {
          return RunBlocks(*rounded, queries, scores);
        }
      }
    }
    RunBlocks(PackedHead<T>{RightMatrix<T>::Packing(isa_, keys, buffer),
                            RightMatrix<T>::Packing(isa_, values, buffer + PackedKeysSize())},
              queries, scores);
  }

  template <class Head>
  void RunBlocks(const Head& packed, const QueryRange& queries, T* scores) const {
    const auto [batch, first_head, begin, end] = queries;
    auto checked = softmax_.StartCheck(batch);
    for (int64_t head = first_head; head < first_head + a_.group; ++head) {
      for (int64_t first = begin; first < end; first += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, end - first);
        const KeyReach reach = softmax_.PlanBlock({batch, head, first, first + rows}, checked);
        packed.Score({a_.q.at(batch, head, first), a_.q.strides[2]}, rows, reach.keys,
                     {scores, stride_});
        const int64_t values = std::min(reach.keys, softmax_.Length(batch));
        T totals[kBlockRows];
        for (int64_t i = 0; i < rows; ++i) {
          totals[i] = softmax_.Compute(batch, head, first + i, reach, scores + i * stride_,
                                       scores + kBlockRows * stride_);
          packed.TakeWeights(i, scores + i * stride_, values);
        }
        const Rows<T> result = {a_.y.at(batch, head, first), a_.y.strides[2]};
        const T excess = packed.Mix({scores, stride_}, rows, values, result);
        for (int64_t i = 0; i < rows; ++i) softmax_.Divide(result.at(i), totals[i] * excess);
      }
    }
  }

  const Context& context_;
  const Attention<T>& a_;
  SoftmaxWeights<T> softmax_;
  Isa isa_;
  int64_t keys_;
  int64_t head_size_;
  int64_t value_size_;
  int64_t stride_;  // The distance between rows of scores.
  bool rounds_;     // Whether the products are computed in int16, for each head that allows it.
};

}  // namespace

template <class T>
void Attention<T>::Run(const Context& context) const {
  if (ElementCount(Shape(y.shape).first(3)) == 0) return;
  if constexpr (RightMatrix<T>::kIsPacked) {
    if (HasFewQueries(*this)) return AttendInPlace(context, *this);
  }
  HeadTasks<T>(context, *this).Run();
}

template struct Attention<float>;
template struct Attention<double>;

}  // namespace tenon::cpu
