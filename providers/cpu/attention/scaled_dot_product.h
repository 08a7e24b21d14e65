// The one attention: Y = Softmax(cap(scale * Q K') + mask) V, over the keys that each query sees.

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
  enum class Stage : uint8_t { kScaled, kCapped, kMasked, kWeights };

  // On all threads.
  void Run(const Context& context) const;

  Heads<T> q;  // Its rows, and those of y and the mask, are contiguous.
  Heads<T> k;  // A row is a key.
  Heads<T> v;
  Heads<T> y;
  int64_t group = 1;  // How many heads of queries share one of keys and values.
  T scale = 1;
  T cap = 0;  // If positive, scores approach it softly.
  Heads<T> mask{};
  // For each sequence, how many keys its cache holds; by default, all. The rest may be anything.
  std::span<const int64_t> lengths{};
  // By default, all of those. Neither bound may shrink from one query to the next.
  std::function<KeyRange(int64_t batch, int64_t query)> visible{};
  const T* sinks = nullptr;  // For each head, the score of one more key that has no value.
  Heads<T> scores{};         // If it has data, receives them at this stage.
  Stage stage = Stage::kScaled;
  bool erases_hidden = false;   // Scores outside `visible` are set to 0, whatever they were.
  bool masked_to_zero = false;  // For a query whose mask hides every key.
  bool nan_to_zero = false;  // For a query whose weights are NaN. Only for plain scores of float32.
};

}  // namespace tenon::cpu
