// The arithmetic behind every softmax attention operator: Y = Softmax(cap(scale * Q K') + mask) V,
// over the keys that each query sees.

#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "providers/cpu/attention/heads.h"

namespace tenon::cpu {

struct KeyRange {
  int64_t begin;
  int64_t end;
};

template <class T>
struct Attention {
  // The points in that formula at which the scores can be copied out.
  enum class Stage : uint8_t { kScaled, kCapped, kMasked, kWeights };

  // Computes `y` on all threads.
  void Run(const Context& context) const;

  Heads<T> q;  // Each row of q, y and the mask must be contiguous.
  Heads<T> k;  // Each row is one key.
  Heads<T> v;
  Heads<T> y;
  int64_t group = 1;  // How many query heads share one head of keys and values.
  T scale = 1;
  T cap = 0;  // If positive, the soft cap: a score s becomes cap * tanh(s / cap).
  Heads<T> mask{};
  // How many keys the cache of each sequence holds. If this is empty, all keys are valid. The rows
  // after a sequence's length may hold anything.
  std::span<const int64_t> lengths{};
  // Returns the keys that a query sees. If this is empty, each query sees all valid keys. Neither
  // bound of the range may decrease from one query to the next.
  std::function<KeyRange(int64_t batch, int64_t query)> visible{};
  // Attention sinks: for each head, the score of one extra key that has no value.
  const T* sinks = nullptr;
  Heads<T> scores{};  // If this has data, it receives the scores at `stage`.
  Stage stage = Stage::kScaled;
  // Whether scores outside `visible` are overwritten with 0, so that not even a NaN there has an
  // effect.
  bool erases_hidden = false;
  bool masked_to_zero = false;  // Whether a query gets zeros if the mask hides all its keys.
  // Whether a query gets zeros if its weights are NaN. This works only for float32 without `cap`,
  // `sinks` and `scores`.
  bool nan_to_zero = false;
};

}  // namespace tenon::cpu
