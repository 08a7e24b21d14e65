// The keys and values of one head in 16-bit integers, for the option math=int16.
//
// Each key is a column of its product, and so has a scale of its own. A value is a row of its
// product, and would share its scale with all other values. So each value is first divided by its
// largest magnitude, which then multiplies its softmax weight instead. A large value therefore
// costs the queries that do not attend to it no precision.

#pragma once

#include <cstdint>
#include <optional>

#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/matmul/rounded_weights.h"

namespace tenon::cpu {

class RoundedHead {
 public:
  // Whether rounding the keys and values pays for this many queries.
  static bool Pays(int64_t queries, int64_t keys, int64_t head_size, int64_t value_size);
  // The floats that a head needs, for blocks of at most `rows` queries and at most `keys` keys.
  static int64_t BufferSize(const Settings& settings, int64_t rows, int64_t keys, int64_t head_size,
                            int64_t value_size);

  // Returns nothing if a number is not finite, or if the values differ too much in size. The rows
  // of `values` must be contiguous.
  static std::optional<RoundedHead> Of(const Settings& settings, const Matrix& keys,
                                       const Matrix& values, float* buffer);

  // Multiplies `rows` queries by at least the first `count` keys.
  void Score(Rows<const float> queries, int64_t rows, int64_t count, Rows<float> scores) const;
  // Stages the first `count` softmax weights of one query, while they are in the cache.
  void TakeWeights(int64_t row, const float* weights, int64_t count) const;
  // Sums the first `count` values with those weights. Returns the factor by which the result is too
  // large.
  float Mix(Rows<const float> weights, int64_t rows, int64_t count, Rows<float> result) const;

 private:
  RoundedHead(const RoundedWeights& keys, const RoundedWeights& values)
      : keys_(keys), values_(values) {}

  RoundedWeights keys_;
  RoundedWeights values_;
  const float* factors_ = nullptr;  // Each value's largest magnitude, over `largest_`.
  float largest_ = 0;
  float* staged_ = nullptr;
};

}  // namespace tenon::cpu
