#include "providers/cpu/normalize/normalize_rows.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/normalize/normalize_rows_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/transcendental-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Asks for the cache line `ahead` elements after `place`, so that memory works while a pass only
// computes. The address need not be valid.
HWY_INLINE void FetchAhead(const float* place, int64_t ahead) {
  const uintptr_t later = reinterpret_cast<uintptr_t>(place) + ahead * sizeof(float);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(later), 0, 2);
}

struct Sums {
  double difference = 0;
  double square = 0;
};

// Returns the sum of (x - guess) and, if kSquares, of its square. Summing in blocks bounds the
// rounding error of long rows, and four independent sums hide the latency of an addition.
template <bool kSquares>
HWY_INLINE Sums SumRow(const float* input, int64_t count, float guess) {
  constexpr int64_t kBlock = 4096;
  Sums totals;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t end = std::min(start + kBlock, count);
    Vector sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    Vector squares[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    const auto add = [&](int v, int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      const Vector difference = lanes.Fill(hn::Sub(lanes.Load(input + i), Splat(guess)), Splat(0));
      sums[v] = hn::Add(sums[v], difference);
      if (kSquares) squares[v] = hn::MulAdd(difference, difference, squares[v]);
    };
    const auto total = [](const Vector(&parts)[4]) TENON_INLINE_LAMBDA {
      return hn::ReduceSum(Floats(),
                           hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])));
    };
    int64_t next = start;
    for (; next + 4 * kLanes <= end; next += 4 * kLanes) {
      TENON_UNROLL
      for (int v = 0; v < 4; ++v) add(v, next + v * kLanes, Whole());
    }
    ForEachVector(end - next,
                  [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA { add(0, next + i, lanes); });
    totals.difference += total(sums);
    if (kSquares) totals.square += total(squares);
  }
  return totals;
}

// Each pass takes all rows, so that a short row need not wait for its own first pass.
void Measure(const DenseRows<float>& rows, Centre centre, Moments* moments) {
  const auto [data, count, length] = rows;
  const auto size = static_cast<double>(length);
  for (int64_t i = 0; i < count; ++i) {
    moments[i].mean =
        centre == Centre::kMean ? SumRow<false>(data + i * length, length, 0).difference / size : 0;
  }
  for (int64_t i = 0; i < count; ++i) {
    const auto guess = static_cast<float>(moments[i].mean);
    const Sums sums = SumRow<true>(data + i * length, length, guess);
    moments[i] = CorrectGuess(centre, guess, sums.difference / size, sums.square / size);
  }
}

void Normalize(const DenseRows<float>& rows, const RowStandard* standards, const float* scale,
               const float* bias, float* output) {
  const int64_t length = rows.length;
  const int64_t batch = rows.count * length;
  const float* input = rows.data;
  for (const RowStandard& row : std::span(standards, rows.count)) {
    const auto nearest = static_cast<float>(row.mean);
    const Vector rest = Splat(static_cast<float>(row.mean - nearest));
    const Vector multiplier = Splat(static_cast<float>(row.factor));
    const Vector shift = Splat(static_cast<float>(row.shift));
    ForEachVector(length, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      FetchAhead(input + i, batch);
      const Vector standard =
          hn::Mul(hn::Sub(hn::Sub(lanes.Load(input + i), Splat(nearest)), rest), multiplier);
      lanes.Store(hn::MulAdd(standard, scale != nullptr ? lanes.Load(scale + i) : Splat(1),
                             bias != nullptr ? lanes.Load(bias + i) : shift),
                  output + i);
    });
    input += length;
    output += length;
  }
}

HWY_INLINE Vector Largest(const float* input, int64_t count) {
  const Vector lowest = Splat(-INFINITY);
  Vector largest = lowest;
  int64_t next = 0;
  for (; next + 2 * kLanes <= count; next += 2 * kLanes) {
    largest =
        hn::Max(largest, hn::Max(Whole::Load(input + next), Whole::Load(input + next + kLanes)));
  }
  ForEachVector(count - next, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    largest = hn::Max(largest, lanes.Fill(lanes.Load(input + next + i), lowest));
  });
  return hn::MaxOfLanes(Floats(), largest);
}

// Returns the sum of `term(index, lanes)` over a row. Summing in blocks bounds the rounding error
// of long rows.
template <class Term>
HWY_INLINE float SumOf(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 256 * kLanes;
  double total = 0;
  for (int64_t start = 0; start < count; start += kBlock) {
    Vector sum = Splat(0);
    ForEachVector(std::min(kBlock, count - start), [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      sum = hn::Add(sum, lanes.Fill(term(start + i, lanes), Splat(0)));
    });
    total += hn::ReduceSum(Floats(), sum);
  }
  return static_cast<float>(total);
}

// Stores 2^kScale * exp(scale * (input - max(input))), and returns the sum of what it stored. The
// scale must be positive.
template <int kScale>
HWY_INLINE float StoreWeights(const float* input, float* output, int64_t count, float scale) {
  const Vector largest = Largest(input, count);
  const Vector factor = Splat(scale * std::numbers::log2e_v<float>);
  return SumOf(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    if (kScale != 0) FetchAhead(input + i, count);
    const Vector weight =
        Exp2NotAboveOne<kScale>(hn::Mul(hn::Sub(lanes.Load(input + i), largest), factor));
    lanes.Store(weight, output + i);
    return weight;
  });
}

float Weights(float* row, int64_t count, float scale, const float* mask) {
  if (mask != nullptr || scale <= 0) {
    ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      const Vector shift = mask != nullptr ? lanes.Load(mask + i) : Splat(0);
      lanes.Store(hn::MulAdd(lanes.Load(row + i), Splat(scale), shift), row + i);
    });
    scale = 1;
  }
  return StoreWeights<0>(row, row, count, scale);
}

void Softmax(const float* input, float* output, int64_t count) {
  const Vector inverse = Splat(1 / StoreWeights<kLift>(input, output, count, 1));
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    lanes.Store(hn::Mul(lanes.Load(output + i), inverse), output + i);
  });
}

// The largest element contributes exactly 1. It stays out of the sum, where it would round away
// small contributions, and log1p adds it back.
void LogSoftmax(const float* input, float* output, int64_t count) {
  const Vector largest = Largest(input, count);
  Vector ties = Splat(0);
  const float rest = SumOf(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    FetchAhead(input + i, count);
    FetchAhead(output + i, 0);
    const Vector shifted = lanes.Fill(hn::Sub(lanes.Load(input + i), largest), Splat(-1));
    const auto is_largest = hn::Eq(shifted, Splat(0));
    ties = hn::Add(ties, hn::IfThenElseZero(is_largest, Splat(1)));
    return hn::IfThenZeroElse(is_largest, ExpNotAboveOne(shifted));
  });
  const Vector logarithm = Splat(std::log1p(rest + (hn::ReduceSum(Floats(), ties) - 1)));
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    lanes.Store(hn::Sub(hn::Sub(lanes.Load(input + i), largest), logarithm), output + i);
  });
}

// Follows Softmax and LogSoftmax step by step. The sums are compensated, as Kahan's are.
void SoftmaxOfColumns(float* tile, int64_t rows, int64_t width, bool logarithm) {
  for (float* top = tile; top != tile + width; top += kLanes) {
    const float* end = top + rows * width;
    Vector largest = Splat(-INFINITY);
    for (float* x = top; x != end; x += width) largest = hn::Max(largest, Whole::Load(x));
    Vector sum = Splat(0);
    Vector error = Splat(0);
    Vector ties = Splat(-1);
    for (float* x = top; x != end; x += width) {
      const Vector shifted = hn::Sub(Whole::Load(x), largest);
      Vector weight = ExpNotAboveOne<kLift>(shifted);
      Whole::Store(logarithm ? shifted : weight, x);
      if (logarithm) {
        const auto is_largest = hn::Eq(shifted, Splat(0));
        ties = hn::Add(ties, hn::IfThenElseZero(is_largest, Splat(1)));
        weight = hn::IfThenZeroElse(is_largest, weight);
      }
      const Vector term = hn::Sub(weight, error);
      const Vector next = hn::Add(sum, term);
      error = hn::Sub(hn::Sub(next, sum), term);
      sum = next;
    }
    if (!logarithm) {
      const Vector inverse = hn::Div(Splat(1), sum);
      for (float* x = top; x != end; x += width) Whole::Store(hn::Mul(Whole::Load(x), inverse), x);
      continue;
    }
    float rests[kLanes];
    Whole::Store(hn::MulAdd(sum, Splat(1.0F / (1 << kLift)), ties), rests);
    for (float& rest : rests) rest = std::log1p(rest);
    for (float* x = top; x != end; x += width) {
      Whole::Store(hn::Sub(Whole::Load(x), Whole::Load(rests)), x);
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void MeasureRows(Isa isa, const DenseRows<float>& rows, Centre centre, Moments* moments) {
  TENON_DISPATCH(isa, Measure)(rows, centre, moments);
  for (int64_t i = 0; i < rows.count; ++i) {
    if (std::isfinite(moments[i].variance)) continue;
    moments[i] = MeasureInDoubles(rows.data + i * rows.length, rows.length, centre);
  }
}

void NormalizeRows(Isa isa, const DenseRows<float>& rows, const RowStandard* standards,
                   const float* scale, const float* bias, float* output) {
  TENON_DISPATCH(isa, Normalize)(rows, standards, scale, bias, output);
}

void SoftmaxColumns(Isa isa, float* tile, int64_t rows, int64_t width, bool logarithm) {
  TENON_DISPATCH(isa, SoftmaxOfColumns)(tile, rows, width, logarithm);
}

void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count) {
  TENON_DISPATCH(isa, Softmax)(input, output, count);
}

float Exponentiate(Isa isa, float* row, int64_t count, float scale, const float* mask) {
  return TENON_DISPATCH(isa, Weights)(row, count, scale, mask);
}

void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count) {
  TENON_DISPATCH(isa, LogSoftmax)(input, output, count);
}

}  // namespace tenon::cpu
#endif
