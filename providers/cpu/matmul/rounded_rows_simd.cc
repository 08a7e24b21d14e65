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

// `load(index, lanes)` gives each vector of a segment once.
template <class Load>
HWY_INLINE float SumOfSquares(int64_t count, const Load& load) {
  Vector even = Splat(kLeastSum);
  Vector odd = Splat(0);
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const Vector first = load(i, Whole());
    const Vector second = load(i + kLanes, Whole());
    even = hn::MulAdd(first, first, even);
    odd = hn::MulAdd(second, second, odd);
  }
  ForEachVector(count - i, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
    const Vector x = load(i + j, lanes);
    even = hn::MulAdd(x, x, even);
  });
  return hn::ReduceSum(Floats(), hn::Add(even, odd));
}

HWY_INLINE void RoundSegment(const float* x, int64_t count, float squares, int64_t pairs,
                             float* staged) {
  const float norm = std::sqrt(squares);
  const Vector factor = Splat(kRowNorm / norm);
  const auto round = [&](Vector part)
                         TENON_INLINE_LAMBDA { return hn::NearestInt(hn::Mul(part, factor)); };
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const auto shorts = hn::OrderedDemote2To(Shorts(), round(Whole::Load(x + i)),
                                             round(Whole::Load(x + i + kLanes)));
    Whole::Store(hn::BitCast(Floats(), shorts), staged + i / 2);
  }
  if (const auto rest = static_cast<size_t>(count - i); rest > 0) {
    const Vector second = rest > kLanes ? Partial{rest - kLanes}.Load(x + i + kLanes) : Splat(0);
    const auto shorts =
        hn::OrderedDemote2To(Shorts(), round(Partial{rest}.Load(x + i)), round(second));
    Partial{(rest + 1) / 2}.Store(hn::BitCast(Floats(), shorts), staged + i / 2);
  }
  staged[pairs] = norm * (1 / (kRowNorm * kScaleShift));
}

void PointToOriginal(const float* x, int64_t count, int64_t pairs, float* staged) {
  const UnroundedSegment original = {x, count};
  std::memcpy(staged, &original, sizeof(original));
  staged[pairs] = NAN;
}

HWY_INLINE bool AreZeros(const float* x, int64_t count) {
  Vector seen = Splat(0);
  ForEachVector(count, [&](int64_t i, auto lanes)
                           TENON_INLINE_LAMBDA { seen = hn::Or(seen, lanes.Load(x + i)); });
  return hn::AllTrue(Floats(), hn::Eq(seen, Splat(0)));
}

bool RoundRows(const Segments& segments, const FloatPieces& pieces, float* staged,
               int64_t staged_stride) {
  const int64_t pairs = segments.pairs;
  const auto [first, stride, piece_count, length] = pieces;
  bool are_rounded = true;
  for (int64_t piece = 0; piece < piece_count; ++piece) {
    float* target = staged + piece * staged_stride;
    for (int64_t start = 0; start < length; start += 2 * pairs, target += pairs + 1) {
      const float* x = first + piece * stride + start;
      const int64_t count = std::min(2 * pairs, length - start);
      const float squares = SumOfSquares(
          count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA { return lanes.Load(x + i); });
      if ((squares >= kLeastSquares && squares <= kMostSquares) || AreZeros(x, count)) {
        RoundSegment(x, count, squares, pairs, target);
      } else {
        PointToOriginal(x, count, pairs, target);
        are_rounded = false;
      }
    }
  }
  return are_rounded;
}

void RoundWeights(const Segments& segments, float* weights, int64_t length, const float* factors,
                  float* staged) {
  const int64_t pairs = segments.pairs;
  for (int64_t start = 0; start < length; start += 2 * pairs, staged += pairs + 1) {
    float* x = weights + start;
    const int64_t count = std::min(2 * pairs, length - start);
    const float squares = SumOfSquares(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      const Vector scaled = hn::Mul(lanes.Load(x + i), lanes.Load(factors + start + i));
      lanes.Store(scaled, x + i);
      return scaled;
    });
    if (squares <= kMostSquares) {
      RoundSegment(x, count, std::max(squares, kLeastSquares), pairs, staged);
    } else {
      PointToOriginal(x, count, pairs, staged);
    }
  }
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
  const auto weight = [&](int64_t k) TENON_INLINE_LAMBDA { return Whole::Load(columns + k * width); };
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

void RoundSoftmaxWeights(Isa isa, const Segments& segments, float* weights, int64_t length,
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
