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
    if (!a_.visible) return {0, keys_};
    const KeyRange range = a_.visible(batch, query);
    const int64_t end = std::clamp<int64_t>(range.end, 0, keys_);
    return {std::clamp<int64_t>(range.begin, 0, end), end};
  }

  // A cache may be much longer than its contents.
  int64_t KeysInUse(const Share& share) const {
    return a_.scores.data != nullptr ? keys_ : Visible(share.batch, share.end - 1).end;
  }

  // Those less the last ones that the mask hides from all these queries, as a causal one does.
  int64_t KeysSeen(const Share& share) const {
    const int64_t count = KeysInUse(share);
    if (a_.mask.data == nullptr || a_.mask.shape[3] != keys_ || a_.scores.data != nullptr) {
      return count;
    }
    int64_t seen = 0;
    for (int64_t query = share.end; query-- > share.begin && seen < count;) {
      const T* mask = a_.mask.at(share.batch, share.first_head, query);
      const int64_t least = std::max(seen, std::min(Visible(share.batch, query).begin + 1, count));
      for (seen = count; seen > least && mask[seen - 1] == -INFINITY;) --seen;
    }
    return seen;
  }

  void RunPacked(const Share& share, T* scratch) const {
    const auto [batch, first_head, begin, end] = share;
    const int64_t key_head = first_head / a_.group;
    const int64_t count = KeysInUse(share);
    const auto keys = RightMatrix<T>::Packing(
        isa_, {a_.k.at(batch, key_head), size_, count, a_.k.strides[3], a_.k.strides[2]}, scratch);
    const auto values = RightMatrix<T>::Packing(
        isa_, {a_.v.at(batch, key_head), count, a_.v.shape[3], a_.v.strides[2], a_.v.strides[3]},
        scratch + KeysRoom());
    T* scores = scratch + KeysRoom() + ValuesRoom();
    for (int64_t head = first_head; head < first_head + a_.group; ++head) {
      for (int64_t first = begin; first < end; first += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, end - first);
        const int64_t seen = KeysSeen({batch, head, first, first + rows});
        keys.FirstColumns(seen).Multiply(
            nullptr, rows, {a_.q.at(batch, head, first), a_.q.strides[2]}, {scores, stride_});
        T totals[kBlockRows];
        for (int64_t i = 0; i < rows; ++i) {
          totals[i] =
              Weigh(batch, head, first + i, {scores + i * stride_, static_cast<size_t>(seen)},
                    scores + kBlockRows * stride_);
        }
        values.FirstRows(seen).Multiply(nullptr, rows, {scores, stride_},
                                        {a_.y.at(batch, head, first), a_.y.strides[2]});
        for (int64_t i = 0; i < rows; ++i) Divide(a_.y.at(batch, head, first + i), totals[i]);
      }
    }
  }

  void RunInPlace(const Share& share, T* scores) const {
    const auto [batch, head, begin, end] = share;
    const int64_t key_head = head / a_.group;
    const int64_t count = KeysSeen(share);
    for (int64_t query = begin; query < end; ++query) {
      DotRows(isa_, a_.q.at(batch, head, query), a_.k.at(batch, key_head), a_.k.strides[2], count,
              size_, scores);
      const T total =
          Weigh(batch, head, query, {scores, static_cast<size_t>(count)}, scores + stride_);
      SumRows(isa_, scores, a_.v.at(batch, key_head), a_.v.strides[2], count, a_.v.shape[3],
              a_.y.at(batch, head, query));
      Divide(a_.y.at(batch, head, query), total);
    }
  }

  // A result is shorter than its weights, so it is the one to be normalized.
  void Divide(T* result, T total) const {
    const int64_t size = a_.y.shape[3];
    if (a_.nan_to_zero && std::isnan(total)) return std::fill(result, result + size, 0);
    const T factor = 1 / total;
    for (int64_t i = 0; i < size; ++i) result[i] *= factor;
  }

  // Turns one query's products into weights, and returns their sum. There is room for one more
  // after them.
  T Weigh(int64_t batch, int64_t head, int64_t query, std::span<T> row, T* spare) const {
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
    if constexpr (std::is_same_v<T, float>) {
      if (a_.cap <= 0 && a_.sinks == nullptr && a_.scores.data == nullptr) {
        hide(0);
        return begin == end ? 1
                            : Exponentiate(isa_, seen, end - begin, a_.scale,
                                           mask != nullptr ? mask + begin : nullptr);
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
    hide(-INFINITY);
    show(Stage::kMasked);
    seen[end - begin] = a_.sinks != nullptr ? a_.sinks[head] : -INFINITY;
    if (begin < end) SoftmaxRow(isa_, seen, seen, end - begin + 1);
    hide(0);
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
