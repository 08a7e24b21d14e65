// Each task packs one head's keys and values, then takes the queries that share them in blocks
// whose scores stay in the cache. A few queries, as in decoding, read them in place instead.

#include "providers/cpu/compute/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "providers/cpu/compute/doubles.h"
#include "providers/cpu/compute/right_matrix.h"
#include "providers/cpu/simd/row_products.h"
#include "providers/cpu/simd/softmax.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kBlockRows = 8 * kTileRows;
// Packing reads and writes the keys once, and transposes them.
constexpr int64_t kFewQueries = 4;

template <class T>
class Tasks {
 public:
  Tasks(const Context& context, const Attention<T>& attention)
      : context_(context),
        a_(attention),
        isa_(IsaOf(context)),
        keys_(a_.v.shape[2]),
        size_(a_.q.shape[3]),
        stride_(PanelLayoutOf(isa_).padded(keys_ + 1)),
        packs_(!RightMatrix<T>::kIsPacked || a_.y.shape[2] * a_.group > kFewQueries ||
               a_.k.strides[3] != 1 || a_.v.strides[3] != 1) {}

  void Run() const {
    const int64_t key_heads = a_.y.shape[1] / a_.group;
    const int64_t heads = a_.y.shape[0] * key_heads;
    const int64_t queries = a_.y.shape[2];
    if (heads == 0 || queries == 0) return;
    // Few heads are split by their queries too, although each part then packs the keys again.
    const int64_t threads = context_.threads();
    const int64_t parts = heads >= 4 * threads ? 1
                                               : std::min(threads / std::gcd(heads, threads),
                                                          CeilDiv(queries, kBlockRows));
    const int64_t worker_size =
        (packs_ ? KeysRoom() + ValuesRoom() : 0) + (kBlockRows + 1) * stride_;
    T* scratch = context_.Scratch<T>(threads * worker_size);
    context_.ParallelFor(heads * parts, [&](int64_t task, int worker) {
      const int64_t head = task / parts;
      const int64_t part = task % parts;
      const Share share = {head / key_heads, head % key_heads, queries * part / parts,
                           queries * (part + 1) / parts};
      T* own = scratch + worker * worker_size;
      if constexpr (RightMatrix<T>::kIsPacked) {
        if (!packs_) return RunInPlace(share, own);
      }
      RunPacked(share, own);
    });
  }

 private:
  using Stage = Attention<T>::Stage;

  struct Share {
    int64_t batch;
    int64_t key_head;
    int64_t begin;
    int64_t end;
  };

  int64_t KeysRoom() const { return RightMatrix<T>::Room(isa_, size_, keys_); }
  int64_t ValuesRoom() const { return RightMatrix<T>::Room(isa_, keys_, a_.v.shape[3]); }

  KeyRange Visible(int64_t batch, int64_t query) const {
    if (!a_.visible) return {0, keys_};
    const KeyRange range = a_.visible(batch, query);
    const int64_t end = std::clamp<int64_t>(range.end, 0, keys_);
    return {std::clamp<int64_t>(range.begin, 0, end), end};
  }

  // A cache may be much longer than its contents.
  int64_t KeysInUse(const Share& share) const {
    return a_.scores.data != nullptr ? keys_ : Visible(share.batch, share.end - 1).end;
  }

  void RunPacked(const Share& share, T* scratch) const {
    const auto [batch, key_head, begin, end] = share;
    const int64_t count = KeysInUse(share);
    const auto keys = RightMatrix<T>::Packing(
        isa_, {a_.k.at(batch, key_head), size_, count, a_.k.strides[3], a_.k.strides[2]}, scratch);
    const auto values = RightMatrix<T>::Packing(
        isa_, {a_.v.at(batch, key_head), count, a_.v.shape[3], a_.v.strides[2], a_.v.strides[3]},
        scratch + KeysRoom());
    T* scores = scratch + KeysRoom() + ValuesRoom();
    for (int64_t head = key_head * a_.group; head < (key_head + 1) * a_.group; ++head) {
      for (int64_t first = begin; first < end; first += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, end - first);
        keys.Multiply(nullptr, rows, {a_.q.at(batch, head, first), a_.q.strides[2]},
                      {scores, stride_});
        for (int64_t i = 0; i < rows; ++i)
          Weigh(batch, head, first + i, {scores + i * stride_, static_cast<size_t>(count)},
                scores + kBlockRows * stride_);
        values.Multiply(nullptr, rows, {scores, stride_},
                        {a_.y.at(batch, head, first), a_.y.strides[2]});
      }
    }
  }

  void RunInPlace(const Share& share, T* scores) const {
    const auto [batch, key_head, begin, end] = share;
    const int64_t count = KeysInUse(share);
    for (int64_t head = key_head * a_.group; head < (key_head + 1) * a_.group; ++head) {
      for (int64_t query = begin; query < end; ++query) {
        DotRows(isa_, a_.q.at(batch, head, query), a_.k.at(batch, key_head), a_.k.strides[2], count,
                size_, scores);
        Weigh(batch, head, query, {scores, static_cast<size_t>(count)}, scores + stride_);
        SumRows(isa_, scores, a_.v.at(batch, key_head), a_.v.strides[2], count, a_.v.shape[3],
                a_.y.at(batch, head, query));
      }
    }
  }

  // Turns one query's products into weights. There is room for one more after them.
  void Weigh(int64_t batch, int64_t head, int64_t query, std::span<T> row, T* spare) const {
    const auto [begin, end] = Visible(batch, query);
    const T* mask = a_.mask.data != nullptr ? a_.mask.at(batch, head, query) : nullptr;
    if (mask != nullptr && a_.mask.shape[3] != keys_)
      mask = std::fill_n(spare, keys_, *mask) - keys_;
    const auto hide = [&, begin = begin, end = end](T value) {
      std::fill(row.begin(), row.begin() + begin, value);
      std::fill(row.begin() + end, row.end(), value);
    };
    T* seen = row.data() + begin;
    if (a_.cap <= 0 && a_.sinks == nullptr && a_.scores.data == nullptr) {
      SoftmaxRow(isa_, seen, seen, end - begin, a_.scale, mask != nullptr ? mask + begin : nullptr);
      return hide(0);
    }
    const auto show = [&](Stage stage) {
      if (a_.scores.data != nullptr && a_.stage == stage)
        std::ranges::copy(row, a_.scores.at(batch, head, query));
    };
    for (T& score : row) score *= a_.scale;
    show(Stage::kScaled);
    if (a_.cap > 0) {
      for (T& score : row) score /= a_.cap;
      Activate(isa_, {Activation::kTanh}, row.data(), row.data(), std::ssize(row));
      for (T& score : row) score *= a_.cap;
    }
    show(Stage::kCapped);
    for (size_t i = 0; mask != nullptr && i < row.size(); ++i) row[i] += mask[i];
    hide(-INFINITY);
    show(Stage::kMasked);
    seen[end - begin] = a_.sinks != nullptr ? a_.sinks[head] : -INFINITY;
    SoftmaxRow(isa_, seen, seen, end - begin + 1);
    hide(0);
    show(Stage::kWeights);
  }

  const Context& context_;
  const Attention<T>& a_;
  Isa isa_;
  int64_t keys_;
  int64_t size_;
  int64_t stride_;  // Of the scores.
  bool packs_;
};

}  // namespace

template <class T>
void Attention<T>::Run(const Context& context) const {
  Tasks<T>(context, *this).Run();
}

template struct Attention<float>;
template struct Attention<double>;

}  // namespace tenon::cpu
