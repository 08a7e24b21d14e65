// The part of attention between its two products: which keys a block of queries must visit, and how
// a query's dot products become its weights.
//
// Trailing keys that a whole block of queries cannot see are skipped, which halves the work of
// causal attention. However, ONNX's formula hides a key by adding -infinity to its score, and still
// multiplies its value by zero. A NaN or an infinity in a hidden key or value therefore reaches the
// result. So hidden keys are skipped only after a check has shown that they are finite.

#pragma once

#include <algorithm>
#include <cmath>

#include "providers/cpu/attention/scaled_dot_product.h"
#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/row_products.h"
#include "providers/cpu/normalize/normalize_rows.h"

namespace tenon::cpu {

// The queries from `begin` up to `end`, of one head or of a group of heads.
struct QueryRange {
  int64_t batch;
  int64_t first_head;
  int64_t begin;
  int64_t end;
};

// How to compute one block of queries.
struct KeyReach {
  int64_t keys;       // The number of keys to visit.
  bool may_give_nan;  // Whether the score of a hidden key may be NaN or infinite.
};

template <class T>
class SoftmaxWeights {
 public:
  // Remembers the finiteness check of one task. `squares` is the sum of the squares of its keys and
  // values from row `first` to the last.
  struct FiniteCheck {
    int64_t first;
    T squares = 0;
  };

  SoftmaxWeights(Isa isa, const Attention<T>& attention)
      : a_(attention), isa_(isa), keys_(a_.v.shape[2]) {}

  // The elements that Compute needs in a row, and whether it uses its spare row.
  int64_t row_size() const { return PanelLayoutOf(isa_).padded(keys_ + 1); }
  bool needs_spare_row() const { return a_.mask.data != nullptr && a_.mask.shape[3] != keys_; }

  int64_t Length(int64_t batch) const {
    return a_.lengths.empty() ? keys_ : std::clamp<int64_t>(a_.lengths[batch], 0, keys_);
  }

  // Returns the number of keys to pack. Keys past the end of a cache's contents are needed only if
  // the scores are an output.
  int64_t KeysInUse(int64_t batch) const {
    return a_.scores.data != nullptr ? keys_ : Length(batch);
  }

  FiniteCheck StartCheck(int64_t batch) const { return {Length(batch)}; }

  // Decides whether a block may skip its hidden keys. The dot product of a query and a key never
  // exceeds the sum of their squares. So if the squares of the queries and of the hidden keys and
  // values have a finite sum, the hidden ones cannot affect the result.
  KeyReach PlanBlock(const QueryRange& block, FiniteCheck& checked) const {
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
    return std::isfinite(bound * a_.scale) ? KeyReach{seen, false} : KeyReach{Length(batch), true};
  }

  // Turns one query's dot products into softmax weights, in place. Returns the number by which the
  // weighted sum must still be divided. `products` needs one spare element after the last key, for
  // the sink. `spare` is a row into which a mask of one column is broadcast.
  T Compute(int64_t batch, int64_t head, int64_t query, KeyReach reach, T* products,
            T* spare) const {
    const std::span row(products, reach.keys);
    const KeyRange range = Visible(batch, query);
    int64_t end = std::min<int64_t>(range.end, std::ssize(row));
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
    const bool gives_nan =
        begin < end && !a_.erases_hidden &&
        ((reach.may_give_nan && HiddenKeysGiveNan(products, range, length, a_.scale, a_.cap > 0)) ||
         (mask != nullptr && HiddenKeysGiveNan(mask, range, length, 1, false)));
    if constexpr (std::is_same_v<T, float>) {
      if (a_.cap <= 0 && a_.sinks == nullptr && a_.scores.data == nullptr) {
        hide(0);
        if (begin == end) return 1;
        const T total = gives_nan ? NAN
                                  : Exponentiate(isa_, seen, end - begin, a_.scale,
                                                 mask != nullptr ? mask + begin : nullptr);
        if (!a_.nan_to_zero || !std::isnan(total)) return total;
        std::ranges::fill(row, 0);
        return 1;
      }
    }
    const auto copy_out = [&](Stage stage) {
      if (a_.scores.data != nullptr && a_.stage == stage) {
        std::ranges::copy(row, a_.scores.at(batch, head, query));
      }
    };
    for (T& score : row) score *= a_.scale;
    copy_out(Stage::kScaled);
    if (a_.cap > 0) {
      for (T& score : row) score /= a_.cap;
      Activate(isa_, {Activation::kTanh}, row.data(), row.data(), std::ssize(row));
      for (T& score : row) score *= a_.cap;
    }
    copy_out(Stage::kCapped);
    for (size_t i = 0; mask != nullptr && i < row.size(); ++i) row[i] += mask[i];
    for (int64_t i = 0; i < reach.keys; ++i) {
      if (i >= begin && i < end) continue;
      row[i] = a_.erases_hidden ? 0 : i < length ? row[i] - INFINITY : -INFINITY;
    }
    copy_out(Stage::kMasked);
    seen[end - begin] = a_.sinks != nullptr ? a_.sinks[head] : -INFINITY;
    if (begin < end) SoftmaxRow(isa_, seen, seen, end - begin + 1);
    hide(0);
    if (gives_nan) std::ranges::fill(row, NAN);
    copy_out(Stage::kWeights);
    return 1;
  }

  // Completes the softmax. Dividing the result is cheaper than dividing the weights, because a row
  // of the result is shorter.
  void Divide(T* result, T total) const {
    const int64_t size = a_.y.shape[3];
    const T factor = 1 / total;
    for (int64_t i = 0; i < size; ++i) result[i] *= factor;
  }

 private:
  using Stage = Attention<T>::Stage;

  KeyRange Visible(int64_t batch, int64_t query) const {
    if (!a_.visible) return {0, Length(batch)};
    const KeyRange range = a_.visible(batch, query);
    const int64_t end = std::clamp<int64_t>(range.end, 0, Length(batch));
    return {std::clamp<int64_t>(range.begin, 0, end), end};
  }

  // Returns the number of keys to visit. Trailing keys that are hidden from every query of this
  // block are left out.
  int64_t KeysSeen(const QueryRange& block) const {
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

  // Returns the sum of the squares of the rows from `begin` up to `end` of one head.
  T Squares(const Heads<T>& x, int64_t batch, int64_t head, int64_t begin, int64_t end) const {
    const T* data = x.at(batch, head, begin);
    const int64_t rows = end - begin;
    if constexpr (std::is_same_v<T, float>) {
      if (x.strides[3] == 1) return SumSquares(isa_, {data, x.strides[2], rows, x.shape[3]});
      if (x.strides[2] == 1) return SumSquares(isa_, {data, x.strides[3], x.shape[3], rows});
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

  // Returns whether adding -infinity to the scaled term of any key outside `range` would give NaN.
  // That happens if the term is NaN, or is +infinity and no soft cap makes it finite.
  static bool HiddenKeysGiveNan(const T* terms, KeyRange range, int64_t count, T scale,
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

  const Attention<T>& a_;
  Isa isa_;
  int64_t keys_;
};

}  // namespace tenon::cpu
