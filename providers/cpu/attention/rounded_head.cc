#include "providers/cpu/attention/rounded_head.h"

#include <algorithm>
#include <span>

namespace tenon::cpu {
namespace {

// Rounds a matrix through the float32 panel `floats`.
bool RoundMatrix(const RoundedWeights& weights, const Matrix& matrix, float* floats,
                 float* packed) {
  for (int64_t panel = 0; panel < PanelLayoutOf(weights.isa()).count(matrix.columns); ++panel) {
    PackPanel(weights.isa(), matrix, panel, floats);
    if (!weights.Round(floats, 0, panel, packed)) return false;
  }
  return true;
}

}  // namespace

bool RoundedHead::Pays(int64_t queries, int64_t keys, int64_t head_size, int64_t value_size) {
  return queries >= 160 && keys >= 64 && std::min(head_size, value_size) >= 48;
}

// The buffer holds the rounded keys, the rounded values and the factors. The rest first serves for
// packing, and then for staging. A head may have fewer keys than the most, and be cut into other
// segments, so the sizes allow for a whole further segment.
int64_t RoundedHead::BufferSize(const Settings& settings, int64_t rows, int64_t keys,
                                int64_t head_size, int64_t value_size) {
  const PanelLayout layout = PanelLayoutOf(settings.isa);
  const int64_t key_words = keys / 2 + Segments::kLongest + keys / 16;
  const int64_t packing = keys * value_size + std::max(keys, head_size) * layout.width;
  const int64_t staging = rows * std::max(key_words, Segments(head_size).words());
  return RoundedWeights(settings, head_size, keys, 1).matrix_size() +
         key_words * layout.padded(value_size) + layout.padded(keys) +
         layout.padded(std::max(packing, staging));
}

std::optional<RoundedHead> RoundedHead::Of(const Settings& settings, const Matrix& keys,
                                           const Matrix& values, float* buffer) {
  const int64_t count = values.depth;
  if (count == 0) return std::nullopt;
  const RoundedWeights rounded_keys(settings, keys.depth, count, 1, buffer);
  float* packed_values = buffer + rounded_keys.matrix_size();
  RoundedHead head(rounded_keys, RoundedWeights(settings, count, values.columns, 1, packed_values));
  const std::span factors(packed_values + head.values_.matrix_size(), count);
  float* rest = factors.data() + PanelLayoutOf(settings.isa).padded(count);

  NormalizeByLargest(settings.isa, static_cast<const float*>(values.data), values.depth_stride,
                     count, values.columns, rest, factors.data());
  const float largest = *std::ranges::max_element(factors);
  const bool can_scale = largest >= 0x1p-60F && largest <= 0x1p60F;
  if (!can_scale) return std::nullopt;
  // Softmax weights below 2^-50 are dropped, which must stay negligible beside any factor.
  int too_small = 0;
  for (float& factor : factors) {
    too_small |= static_cast<int>(factor != 0 && factor < largest * 0x1p-20F);
    factor *= 1 / largest;
  }
  const Matrix normalized = {rest, count, values.columns, values.columns, 1};
  if (too_small != 0 ||
      !RoundMatrix(head.values_, normalized, rest + count * values.columns, packed_values) ||
      !RoundMatrix(head.keys_, keys, rest, buffer)) {
    return std::nullopt;
  }
  head.factors_ = factors.data();
  head.largest_ = largest;
  head.staged_ = rest;
  return head;
}

void RoundedHead::Score(Rows<const float> queries, int64_t rows, int64_t count,
                        Rows<float> scores) const {
  const PanelLayout layout = PanelLayoutOf(keys_.isa());
  const int64_t words = keys_.staging().words;
  keys_.Stage(queries.data, queries.stride, rows, staged_, words);
  keys_.MultiplyHere({.rows = rows,
                      .columns = std::min(keys_.columns(), layout.count(count) * layout.width),
                      .depth = keys_.depth(),
                      .a = staged_,
                      .a_stride = words,
                      .is_staged = true,
                      .c = scores.data,
                      .c_stride = scores.stride});
}

void RoundedHead::TakeWeights(int64_t row, const float* weights, int64_t count) const {
  RoundSoftmaxWeights(values_.isa(), values_.segments(), weights, count, factors_,
                      staged_ + row * values_.staging().words);
}

float RoundedHead::Mix(Rows<const float> /*weights*/, int64_t rows, int64_t count,
                       Rows<float> result) const {
  if (count == 0) {
    for (int64_t i = 0; i < rows; ++i) std::fill_n(result.at(i), values_.columns(), 0.0F);
    return 1;
  }
  values_.MultiplyHere({.rows = rows,
                        .columns = values_.columns(),
                        .depth = count,
                        .a = staged_,
                        .a_stride = values_.staging().words,
                        .is_staged = true,
                        .c = result.data,
                        .c_stride = result.stride});
  return 1 / largest_;
}

}  // namespace tenon::cpu
