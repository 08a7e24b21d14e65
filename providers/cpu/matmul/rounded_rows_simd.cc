// Rounds the operands of the micro-kernel in rounded_panel_simd.cc.

#include "providers/cpu/matmul/rounded_panel.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/matmul/rounded_rows_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/quantize/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Rounding may lengthen a segment of A by 8, and one of B by 16. The product of the two norms is
// still below 2^31.
constexpr float kRowNorm = 32750;
constexpr float kColumnNorm = 65000;
constexpr float kLargestInteger = 32767;

// A sum of squares starts here and not at zero, since subnormal sums are slow on some processors.
constexpr float kLeastSum = 0x1p-120F;
constexpr float kLeastSquares = 0x1p-100F;
constexpr float kMostSquares = 0x1p100F;

// One segment of A, and where its staged form goes.
struct PlainSegment {
  template <class Lanes>
  HWY_INLINE Vector Load(int64_t i, Lanes lanes) const {
    return lanes.Load(x + i);
  }
  // Whether it can be rounded although its squares have almost no sum.
  HWY_INLINE bool IsNegligible() const {
    Vector seen = Splat(0);
    ForEachVector(count, [&](int64_t i, auto lanes)
                             TENON_INLINE_LAMBDA { seen = hn::Or(seen, lanes.Load(x + i)); });
    return hn::AllTrue(Floats(), hn::Eq(seen, Splat(0)));
  }

  const float* x;
  int64_t count;
  float* staged;
};

// Such a segment fails to be rounded only if it has a NaN, so its original needs no factors.
struct SoftmaxSegment : PlainSegment {
  template <class Lanes>
  HWY_INLINE Vector Load(int64_t i, Lanes lanes) const {
    return hn::Mul(lanes.Load(x + i), lanes.Load(factors + i));
  }
  static bool IsNegligible() { return true; }

  const float* factors;
};

// Returns a vector whose lanes add up to the sum of the squares.
template <class Segment>
HWY_INLINE Vector Squares(const Segment& segment) {
  Vector even = Splat(kLeastSum);
  Vector odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes <= segment.count; i += 2 * kLanes) {
    const Vector first = segment.Load(i, Whole());
    const Vector second = segment.Load(i + kLanes, Whole());
    even = hn::MulAdd(first, first, even);
    odd = hn::MulAdd(second, second, odd);
  }
  ForEachVector(segment.count - i, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
    const Vector x = segment.Load(i + j, lanes);
    even = hn::MulAdd(x, x, even);
  });
  return hn::Add(even, odd);
}

template <class Segment>
HWY_INLINE void StoreRounded(const Segment& segment, float factor) {
  const auto round = [&](Vector first, Vector second) TENON_INLINE_LAMBDA {
    return hn::BitCast(Floats(),
                       hn::OrderedDemote2To(Shorts(), hn::NearestInt(hn::Mul(first, Splat(factor))),
                                            hn::NearestInt(hn::Mul(second, Splat(factor)))));
  };
  int64_t i = 0;
  for (; i + 2 * kLanes <= segment.count; i += 2 * kLanes) {
    Whole::Store(round(segment.Load(i, Whole()), segment.Load(i + kLanes, Whole())),
                 segment.staged + i / 2);
  }
  const auto rest = static_cast<size_t>(segment.count - i);
  if (rest == 0) return;
  const Vector second =
      rest > kLanes ? segment.Load(i + kLanes, Partial{rest - size_t{kLanes}}) : Splat(0);
  Partial{(rest + 1) / 2}.Store(round(segment.Load(i, Partial{rest}), second),
                                segment.staged + i / 2);
}

// Stages `count` segments, and returns whether all were rounded. A norm takes a long chain of
// additions, a square root and a division. So this finds as many norms at once as there are lanes.
template <class SegmentAt>
HWY_INLINE bool RoundSegments(int64_t count, int64_t pairs, const SegmentAt& segment_at) {
  bool are_rounded = true;
  for (int64_t first = 0; first < count; first += kLanes) {
    const int64_t taken = std::min(kLanes, count - first);
    Vector sums[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) {
      sums[i] = i < taken ? Squares(segment_at(first + i)) : Splat(1);
    }
    const Vector squares = SumEach(sums);
    const Vector norms = hn::Sqrt(squares);
    HWY_ALIGN float all_squares[kLanes];
    HWY_ALIGN float factors[kLanes];
    HWY_ALIGN float scales[kLanes];
    Whole::Store(squares, all_squares);
    Whole::Store(hn::Div(Splat(kRowNorm), norms), factors);
    Whole::Store(hn::Mul(norms, Splat(1 / (kRowNorm * kScaleShift))), scales);
    const bool are_usual = hn::AllTrue(Floats(), hn::And(hn::Ge(squares, Splat(kLeastSquares)),
                                                         hn::Le(squares, Splat(kMostSquares))));
    for (int64_t i = 0; i < taken; ++i) {
      const auto segment = segment_at(first + i);
      if (are_usual || (all_squares[i] <= kMostSquares &&
                        (all_squares[i] >= kLeastSquares || segment.IsNegligible()))) {
        StoreRounded(segment, factors[i]);
        segment.staged[pairs] = scales[i];
        continue;
      }
      const UnroundedSegment original = {segment.x, segment.count};
      std::memcpy(segment.staged, &original, sizeof(original));
      segment.staged[pairs] = -1;
      are_rounded = false;
    }
  }
  return are_rounded;
}

// Each batch of pieces is finished before the next, while it is in the cache.
bool RoundRows(const Segments& segments, const FloatPieces& pieces, float* staged,
               int64_t staged_stride) {
  const int64_t pairs = segments.pairs;
  const int64_t stride = pieces.stride;
  bool are_rounded = true;
  for (int64_t piece = 0; piece < pieces.count; piece += kLanes) {
    float* target = staged + piece * staged_stride;
    for (int64_t start = 0; start < segments.elements; start += 2 * pairs, target += pairs + 1) {
      const float* x = pieces.first + piece * stride + start;
      const int64_t count = std::min(2 * pairs, segments.elements - start);
      are_rounded &= RoundSegments(
          std::min(kLanes, pieces.count - piece), pairs, [=](int64_t i) TENON_INLINE_LAMBDA {
            return PlainSegment{x + i * stride, count, target + i * staged_stride};
          });
    }
  }
  return are_rounded;
}

void RoundWeights(const Segments& segments, const float* weights, int64_t length,
                  const float* factors, float* staged) {
  const int64_t pairs = segments.pairs;
  RoundSegments(CeilDiv(length, 2 * pairs), pairs, [=](int64_t i) TENON_INLINE_LAMBDA {
    const int64_t start = 2 * pairs * i;
    return SoftmaxSegment{
        {weights + start, std::min(2 * pairs, length - start), staged + i * (pairs + 1)},
        factors + start};
  });
}

void Normalize(const float* source, int64_t stride, int64_t rows, int64_t length, float* target,
               float* sizes) {
  for (int64_t row = 0; row < rows; ++row, source += stride, target += length) {
    Vector largest = Splat(0);
    ForEachVector(length, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      largest = hn::Max(largest, hn::Abs(lanes.Load(source + i)));
    });
    sizes[row] = hn::ReduceMax(Floats(), largest);
    const Vector factor = Splat(sizes[row] == 0 ? 0 : 1 / sizes[row]);
    ForEachVector(length, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      lanes.Store(hn::Mul(lanes.Load(source + i), factor), target + i);
    });
  }
}

// Rounds one vector of a panel's columns. They are first divided by their largest magnitudes, so
// that their squares cannot overflow or vanish.
bool RoundColumns(const Segments& segments, int64_t pieces, const float* columns, int64_t width,
                  float* rounded) {
  const int64_t length = segments.elements;
  const auto weight = [&](int64_t k)
                          TENON_INLINE_LAMBDA { return Whole::Load(columns + k * width); };
  // Without their signs, floats sort like the integers of their bits, with NaN last.
  IntVector largest_bits = hn::BitCast(Ints(), Splat(0x1p-126F));
  for (int64_t k = 0; k < pieces * length; ++k) {
    largest_bits = hn::Max(largest_bits, hn::BitCast(Ints(), hn::Abs(weight(k))));
  }
  const Vector largest = hn::BitCast(Floats(), largest_bits);
  if (!hn::AllTrue(Floats(), hn::Le(largest, Splat(0x1p100F)))) return false;
  const Vector inverse = hn::Div(Splat(1), largest);

  Vector most_squares = Splat(1);
  for (int64_t piece = 0; piece < pieces * length; piece += length) {
    for (int64_t start = 0; start < length; start += 2 * segments.pairs) {
      const int64_t end = std::min(start + 2 * segments.pairs, length);
      Vector even = Splat(kLeastSum);
      Vector odd = even;
      for (int64_t k = start; k < end; k += 2) {
        const Vector first = hn::Mul(weight(piece + k), inverse);
        const Vector second = k + 1 < end ? hn::Mul(weight(piece + k + 1), inverse) : Splat(0);
        even = hn::MulAdd(first, first, even);
        odd = hn::MulAdd(second, second, odd);
      }
      most_squares = hn::Max(most_squares, hn::Add(even, odd));
    }
  }
  const Vector steps =
      hn::Min(Splat(kLargestInteger), hn::Div(Splat(kColumnNorm), hn::Sqrt(most_squares)));
  Whole::Store(hn::Div(hn::Mul(largest, Splat(kScaleShift)), steps), rounded);

  const auto round = [&](int64_t piece, int64_t k) TENON_INLINE_LAMBDA {
    if (k >= length) return SplatInt(0);
    const Vector x = weight(piece + k);
    const Vector size = hn::Max(hn::Mul(hn::Mul(hn::Abs(x), inverse), steps), Splat(1));
    return hn::NearestInt(hn::IfThenZeroElse(hn::Eq(x, Splat(0)), hn::CopySignToAbs(size, x)));
  };
  for (int64_t piece = 0; piece < pieces * length; piece += length) {
    for (int64_t k = 0; k < 2 * segments.count * segments.pairs; k += 2) {
      const IntVector pair =
          hn::OrAnd(hn::ShiftLeft<16>(round(piece, k + 1)), round(piece, k), SplatInt(0xffff));
      Whole::Store(hn::BitCast(Floats(), pair), rounded += width);
    }
  }
  return true;
}

bool RoundAllColumns(const Segments& segments, int64_t pieces, const float* panel, int64_t width,
                     float* rounded) {
  for (int64_t j = 0; j < width; j += kLanes) {
    if (!RoundColumns(segments, pieces, panel + j, width, rounded + j)) return false;
  }
  return true;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

bool RoundPieces(Isa isa, const Segments& segments, const FloatPieces& pieces, float* staged,
                 int64_t staged_stride) {
  return TENON_DISPATCH(isa, RoundRows)(segments, pieces, staged, staged_stride);
}

void RoundSoftmaxWeights(Isa isa, const Segments& segments, const float* weights, int64_t length,
                         const float* factors, float* staged) {
  TENON_DISPATCH(isa, RoundWeights)(segments, weights, length, factors, staged);
}

void NormalizeByLargest(Isa isa, const float* source, int64_t stride, int64_t rows, int64_t length,
                        float* target, float* sizes) {
  TENON_DISPATCH(isa, Normalize)(source, stride, rows, length, target, sizes);
}

bool RoundPanel(Isa isa, const Segments& segments, int64_t pieces, const float* panel,
                int64_t width, float* rounded) {
  return TENON_DISPATCH(isa, RoundAllColumns)(segments, pieces, panel, width, rounded);
}

}  // namespace tenon::cpu
#endif
