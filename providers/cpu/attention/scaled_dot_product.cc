// Each task packs one head's keys and values, then takes the queries that share them in blocks
// whose scores stay in the cache. A few queries, as in decoding, read them in place instead.
//
// Trailing keys that a whole block cannot see are skipped, which halves the work of causal
// attention. But the formula hides a key by adding -infinity to its score, and still multiplies its
// value by zero, so a NaN or an infinity there reaches the result. Hidden keys are therefore
// checked first.

#include "providers/cpu/attention/scaled_dot_product.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/matmul/row_products.h"
#include "providers/cpu/normalize/normalize_rows.h"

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
    // Without packing, heads that share their keys need not share a task.
    const int64_t together = packs_ ? a_.group : 1;
    const int64_t in_a_batch = a_.y.shape[1] / together;
    const int64_t count = a_.y.shape[0] * in_a_batch;
    const int64_t queries = a_.y.shape[2];
    if (count == 0 || queries == 0) return;
    // Few heads are split by their queries too, although each part then packs the keys again.
    const int64_t threads = context_.threads();
    const int64_t parts = count >= 4 * threads ? 1
                                               : std::min(threads / std::gcd(count, threads),
                                                          CeilDiv(queries, kBlockRows));
    const int64_t worker_size =
        (packs_ ? KeysRoom() + ValuesRoom() : 0) + (kBlockRows + 1) * stride_;
    T* scratch = context_.Scratch<T>(threads * worker_size);
    context_.ParallelFor(count * parts, [&](int64_t task, int worker) {
      const int64_t part = task % parts;
      const Share share = {task / parts / in_a_batch, task / parts % in_a_batch * together,
                           queries * part / parts, queries * (part + 1) / parts};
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
    int64_t first_head;
    int64_t begin;
    int64_t end;
  };

  int64_t KeysRoom() const { return RightMatrix<T>::Room(isa_, size_, keys_); }
  int64_t ValuesRoom() const { return RightMatrix<T>::Room(isa_, keys_, a_.v.shape[3]); }

  KeyRange Visible(int64_t batch, int64_t query) const {
    if (!a_.visible) return {0, Length(batch)};
    const KeyRange range = a_.visible(batch, query);
    const int64_t end = std::clamp<int64_t>(range.end, 0, Length(batch));
    return {std::clamp<int64_t>(range.begin, 0, end), end};
  }

  // What a task has found out about the keys and values of its head, from `first` to the last.
  struct Checked {
    int64_t first;
    T squares = 0;
  };

  // How to compute one block of queries.
  struct Reach {
    int64_t keys;     // The number of keys to visit.
    bool is_suspect;  // Whether the score of a hidden key may be NaN or infinite.
  };

  int64_t Length(int64_t batch) const {
    return a_.lengths.empty() ? keys_ : std::clamp<int64_t>(a_.lengths[batch], 0, keys_);
  }

  // The number of keys to score. Those past a cache's contents matter only to the output of scores.
  int64_t KeysInUse(int64_t batch) const {
    return a_.scores.data != nullptr ? keys_ : Length(batch);
  }

  // The number of keys, less the trailing ones that are hidden from every query of this block.
  int64_t KeysSeen(const Share& block) const {
    const int64_t count = Visible(block.batch, block.end - 1).end;
    if (a_.mask.data == nullptr || a_.mask.shape[3] != keys_) return count;
    int64_t seen = 0;
    for (int64_t query = block.end; query-- > block.begin && seen < count;) {
      const T* mask = a_.mask.at(block.batch, block.first_head, query);
      const int64_t least = std::max(seen, std::min(Visible(block.batch, query).begin + 1, count));
      for (seen = count; seen > least && mask[seen - 1] == -INFINITY;) --seen;
    }
    return seen;
  }

  // The sum of the squares of some rows of one head.
  T Squares(const Heads<T>& x, int64_t batch, int64_t head, int64_t begin, int64_t end) const {
    const T* data = x.at(batch, head, begin);
    const int64_t rows = end - begin;
    if constexpr (std::is_same_v<T, float>) {
      if (x.strides[3] == 1) return SumSquares(isa_, data, x.strides[2], rows, x.shape[3]);
      if (x.strides[2] == 1) return SumSquares(isa_, data, x.strides[3], x.shape[3], rows);
    }
    T sum = 0;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < x.shape[3]; ++j) {
        const T element = data[i * x.strides[2] + j * x.strides[3]];
        sum += element * element;
      }
    }
    return sum;
  }

  // No product of a query and a key exceeds the sum of their squares. So where that sum is finite,
  // hidden keys and values have no effect.
  Reach ReachOf(const Share& block, Checked& checked) const {
    const auto [batch, head, begin, end] = block;
    if (a_.scores.data != nullptr) return {keys_, true};
    const int64_t seen = KeysSeen(block);
    const bool hides_first_keys = !a_.erases_hidden && Visible(batch, end - 1).begin > 0;
    const int64_t first = hides_first_keys ? 0 : std::min(seen, Visible(batch, begin).end);
    if (first == Length(batch)) return {seen, false};
    if (first < checked.first) {
      checked.squares += Squares(a_.k, batch, head / a_.group, first, checked.first) +
                         Squares(a_.v, batch, head / a_.group, first, checked.first);
      checked.first = first;
    }
    const T bound = checked.squares + Squares(a_.q, batch, head, begin, end);
    return std::isfinite(bound * a_.scale) ? Reach{seen, false} : Reach{Length(batch), true};
  }

  void RunPacked(const Share& share, T* scratch) const {
    const auto [batch, first_head, begin, end] = share;
    const int64_t key_head = first_head / a_.group;
    const int64_t count = KeysInUse(batch);
    const auto keys = RightMatrix<T>::Packing(
        isa_, {a_.k.at(batch, key_head), size_, count, a_.k.strides[3], a_.k.strides[2]}, scratch);
    const auto values = RightMatrix<T>::Packing(
        isa_, {a_.v.at(batch, key_head), count, a_.v.shape[3], a_.v.strides[2], a_.v.strides[3]},
        scratch + KeysRoom());
    T* scores = scratch + KeysRoom() + ValuesRoom();
    Checked checked = {Length(batch)};
    for (int64_t head = first_head; head < first_head + a_.group; ++head) {
      for (int64_t first = begin; first < end; first += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, end - first);
        const Reach reach = ReachOf({batch, head, first, first + rows}, checked);
        keys.FirstColumns(reach.keys)
            .Multiply(nullptr, rows, {a_.q.at(batch, head, first), a_.q.strides[2]},
                      {scores, stride_});
        T totals[kBlockRows];
        for (int64_t i = 0; i < rows; ++i) {
          totals[i] = Weigh(batch, head, first + i, reach, scores + i * stride_,
                            scores + kBlockRows * stride_);
        }
        values.FirstRows(std::min(reach.keys, Length(batch)))
            .Multiply(nullptr, rows, {scores, stride_},
                      {a_.y.at(batch, head, first), a_.y.strides[2]});
        for (int64_t i = 0; i < rows; ++i) Divide(a_.y.at(batch, head, first + i), totals[i]);
      }
    }
  }

  void RunInPlace(const Share& share, T* scores) const {
    const auto [batch, head, begin, end] = share;
    const int64_t key_head = head / a_.group;
    Checked checked = {Length(batch)};
    const Reach reach = ReachOf(share, checked);
    for (int64_t query = begin; query < end; ++query) {
      DotRows(isa_, a_.q.at(batch, head, query), a_.k.at(batch, key_head), a_.k.strides[2],
              reach.keys, size_, scores);
      const T total = Weigh(batch, head, query, reach, scores, scores + stride_);
      SumRows(isa_, scores, a_.v.at(batch, key_head), a_.v.strides[2],
              std::min(reach.keys, Length(batch)), a_.v.shape[3], a_.y.at(batch, head, query));
      Divide(a_.y.at(batch, head, query), total);
    }
  }

  // A result is shorter than its weights, so it is the one to be normalized.
  void Divide(T* result, T total) const {
    const int64_t size = a_.y.shape[3];
    const T factor = 1 / total;
    for (int64_t i = 0; i < size; ++i) result[i] *= factor;
  }

  // Whether one of the terms of the keys outside `range` would be NaN with -infinity added.
  static bool HasHiddenPoison(const T* terms, KeyRange range, int64_t count, T scale,
                              bool is_capped) {
    int found = 0;
    for (const KeyRange hidden : {KeyRange{0, range.begin}, KeyRange{range.end, count}}) {
      for (int64_t i = hidden.begin; i < hidden.end; ++i) {
        const T term = terms[i] * scale;
        found |= static_cast<int>(is_capped ? std::isnan(term) : !(term < INFINITY));
      }
    }
    return found != 0;
  }

  // Turns one query's products into weights, and returns their sum. There is room for one more
  // after them.
  T Weigh(int64_t batch, int64_t head, int64_t query, Reach reach, T* products, T* spare) const {
    const std::span row(products, reach.keys);
    const KeyRange range = Visible(batch, query);
    int64_t end = std::min(range.end, std::ssize(row));
    const int64_t begin = std::min(range.begin, end);
    const T* mask = a_.mask.data != nullptr ? a_.mask.at(batch, head, query) : nullptr;
    if (mask != nullptr && a_.mask.shape[3] != keys_) {
      mask = std::fill_n(spare, keys_, *mask) - keys_;
    }
    const auto hides = [](T term) { return term == -INFINITY; };
    if (a_.masked_to_zero && mask != nullptr && std::all_of(mask + begin, mask + end, hides)) {
      end = begin;
    }
    const auto hide = [&](T value) {
      std::fill(row.begin(), row.begin() + begin, value);
      std::fill(row.begin() + end, row.end(), value);
    };
    T* seen = row.data() + begin;
    const int64_t length = Length(batch);
    const bool is_poisoned =
        begin < end && !a_.erases_hidden &&
        ((reach.is_suspect && HasHiddenPoison(products, range, length, a_.scale, a_.cap > 0)) ||
         (mask != nullptr && HasHiddenPoison(mask, range, length, 1, false)));
    if constexpr (std::is_same_v<T, float>) {
      if (a_.cap <= 0 && a_.sinks == nullptr && a_.scores.data == nullptr) {
        hide(0);
        if (begin == end) return 1;
        const T total = is_poisoned ? NAN
                                    : Exponentiate(isa_, seen, end - begin, a_.scale,
                                                   mask != nullptr ? mask + begin : nullptr);
        if (!a_.nan_to_zero || !std::isnan(total)) return total;
        std::ranges::fill(row, 0);
        return 1;
      }
    }
    const auto show = [&](Stage stage) {
      if (a_.scores.data != nullptr && a_.stage == stage) {
        std::ranges::copy(row, a_.scores.at(batch, head, query));
      }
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
    for (int64_t i = 0; i < reach.keys; ++i) {
      if (i >= begin && i < end) continue;
      row[i] = a_.erases_hidden ? 0 : i < length ? row[i] - INFINITY : -INFINITY;
    }
    show(Stage::kMasked);
    seen[end - begin] = a_.sinks != nullptr ? a_.sinks[head] : -INFINITY;
    if (begin < end) SoftmaxRow(isa_, seen, seen, end - begin + 1);
    hide(0);
    if (is_poisoned) std::ranges::fill(row, NAN);
    show(Stage::kWeights);
    return 1;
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
