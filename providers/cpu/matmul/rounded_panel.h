// The micro-kernel of math=int16, which multiplies float32 numbers as 16-bit integers.
//
// A row of A is cut into segments. Each segment is scaled to a Euclidean norm of 32,750 and
// rounded. Each column of B is scaled so that none of its segments has a norm above 65,000. By the
// Cauchy-Schwarz inequality, the dot product of two segments then stays below 2^31 whatever their
// contents. The kernel converts that sum to float32, and multiplies it by the two scales.

#pragma once

#include <algorithm>
#include <cstdint>

#include "providers/cpu/matmul/product.h"

namespace tenon::cpu {

// How a piece of a row is cut into segments. A staged segment is `pairs` words of two integers
// each, and then its scale. For example, 576 elements become three segments of 96 + 1 words.
struct Segments {
  // The error grows with the square root of a segment's length. At this length, scaling the sums
  // takes 2% of the time.
  static constexpr int64_t kLongest = 256;

  explicit Segments(int64_t elements)
      : elements(elements),
        pairs(elements <= kLongest ? std::max<int64_t>(CeilDiv(elements, 2), 4)
                                   : 8 * CeilDiv(elements, 16 * CeilDiv(elements, kLongest))),
        count(CeilDiv(elements, 2 * pairs)) {}

  int64_t words() const { return count * (pairs + 1); }

  int64_t elements;
  int64_t pairs;
  int64_t count;
};

// The scales of A are stored divided by this, and those of B multiplied by it. The scale of a
// column of the smallest normal numbers would otherwise be subnormal.
inline constexpr float kScaleShift = 0x1p20F;

// What a staged segment holds in place of its integers, if its scale is negative.
struct UnroundedSegment {
  const float* data;
  int64_t count;
};

struct FloatPieces {
  const float* first;
  int64_t stride;
  int64_t count;
};

// Stages pieces of A, possibly in place. Returns false if a segment cannot be scaled, because it is
// not finite or its norm is outside 2^-50 to 2^50. The staged form then points to the original
// floats, and the kernel computes that row in float32.
bool RoundPieces(Isa isa, const Segments& segments, const FloatPieces& pieces, float* staged,
                 int64_t staged_stride);

// Stages the products of one row's softmax weights with `factors`, which are at most 1. A segment
// that is too small to scale counts as zero, since it is negligible beside the row's largest weight
// of 1.
void RoundSoftmaxWeights(Isa isa, const Segments& segments, const float* weights, int64_t length,
                         const float* factors, float* staged);

// Divides each of `rows` rows by its largest magnitude, and stores that magnitude in `sizes`.
void NormalizeByLargest(Isa isa, const float* source, int64_t stride, int64_t rows, int64_t length,
                        float* target, float* sizes);

// A rounded panel is a row with each column's scale, and then a row of words for each pair of each
// segment. This returns the number of those rows, if a row of A has `pieces` pieces.
inline int64_t RoundedPanelRows(const Segments& segments, int64_t pieces) {
  return 1 + pieces * segments.count * segments.pairs;
}

// Rounds a float32 panel. No weight but zero becomes zero, so that an infinity in A keeps its
// effect. Returns false if a weight is not finite, or is above 2^100.
bool RoundPanel(Isa isa, const Segments& segments, int64_t pieces, const float* panel,
                int64_t width, float* rounded);

struct RoundedPanel {
  Segments segments;
  int64_t pieces;
  const float* data;
};

// A must be staged.
void MultiplyRoundedPanel(const Settings& settings, const Product& product, const PanelTask& task,
                          const RoundedPanel& panel);

}  // namespace tenon::cpu
