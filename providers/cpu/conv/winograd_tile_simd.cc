#include "providers/cpu/conv/winograd_tile.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/conv/winograd_tile_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// F(2, 3) interpolates at 0, 1, -1 and infinity; F(4, 3) at 0, a, -a, b, -b and infinity. Opposite
// points share their even and odd terms. With a and b nearly reciprocal, the coefficients stay
// close to 1, which keeps the rounding error low.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;

template <int kSize>
constexpr std::array<std::array<float, 3>, kSize + 2> WeightTransform() {
  constexpr std::array<double, 5> kPoints = {0, kSize == 2 ? 1 : kA, kSize == 2 ? -1 : -kA, kB,
                                             -kB};
  std::array<std::array<float, 3>, kSize + 2> rows{};
  for (int i = 0; i <= kSize; ++i) {
    double scale = 1;
    for (int j = 0; j <= kSize; ++j) scale /= i == j ? 1 : kPoints[i] - kPoints[j];
    for (float& coefficient : rows[i]) {
      coefficient = static_cast<float>(scale);
      scale *= kPoints[i];
    }
  }
  rows.back() = {0, 0, 1};
  return rows;
}

HWY_INLINE Vector AddScaled(Vector sum, float scale, Vector x) {
  return hn::MulAdd(Splat(scale), x, sum);
}

// Transforms a line of inputs in place.
HWY_INLINE void InputLine(Vector (&d)[4]) {
  const Vector d1 = d[1];
  const Vector d2 = d[2];
  d[0] = hn::Sub(d2, d[0]);
  d[1] = hn::Add(d2, d1);
  d[2] = hn::Sub(d2, d1);
  d[3] = hn::Sub(d[3], d1);
}

HWY_INLINE void InputLine(Vector (&d)[6]) {
  constexpr float kAA = kA * kA;
  constexpr float kBB = kB * kB;
  const Vector even_a = AddScaled(d[4], -kBB, d[2]);
  const Vector odd_a = AddScaled(d[3], -kBB, d[1]);
  const Vector even_b = AddScaled(d[4], -kAA, d[2]);
  const Vector odd_b = AddScaled(d[3], -kAA, d[1]);
  d[0] = AddScaled(AddScaled(d[4], -(kAA + kBB), d[2]), kAA * kBB, d[0]);
  d[5] = AddScaled(AddScaled(d[5], -(kAA + kBB), d[3]), kAA * kBB, d[1]);
  d[1] = AddScaled(even_a, kA, odd_a);
  d[2] = AddScaled(even_a, -kA, odd_a);
  d[3] = AddScaled(even_b, kB, odd_b);
  d[4] = AddScaled(even_b, -kB, odd_b);
}

// Transforms a line of products into outputs, which replace its first elements.
HWY_INLINE void OutputLine(Vector (&m)[4]) {
  m[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
  m[1] = hn::Add(hn::Sub(m[1], m[2]), m[3]);
}

HWY_INLINE void OutputLine(Vector (&m)[6]) {
  const Vector even_a = hn::Add(m[1], m[2]);
  const Vector odd_a = hn::Sub(m[1], m[2]);
  const Vector even_b = hn::Add(m[3], m[4]);
  const Vector odd_b = hn::Sub(m[3], m[4]);
  m[0] = hn::Add(m[0], hn::Add(even_a, even_b));
  m[1] = AddScaled(hn::Mul(Splat(kA), odd_a), kB, odd_b);
  m[2] = AddScaled(hn::Mul(Splat(kA * kA), even_a), kB * kB, even_b);
  m[3] = AddScaled(AddScaled(m[5], kA * kA * kA, odd_a), kB * kB * kB, odd_b);
}

template <int kSize>
void Weights(const float* taps, int64_t count, float* positions, int64_t stride) {
  static constexpr auto kRows = WeightTransform<kSize>();
  const auto dot = [](const std::array<float, 3>& row, Vector x, Vector y,
                      Vector z) TENON_INLINE_LAMBDA {
    return AddScaled(AddScaled(hn::Mul(Splat(row[0]), x), row[1], y), row[2], z);
  };
  float* position = positions;
  for (const auto& vertical : kRows) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const auto column = [&](int64_t x) TENON_INLINE_LAMBDA {
        const float* top = taps + x * count + i;
        return dot(vertical, Whole::Load(top), Whole::Load(top + 3 * count),
                   Whole::Load(top + 6 * count));
      };
      const Vector line[] = {column(0), column(1), column(2)};
      TENON_UNROLL
      for (int x = 0; x < kSize + 2; ++x) {
        Whole::Store(dot(kRows[x], line[0], line[1], line[2]), position + x * stride + i);
      }
    }
    position += (kSize + 2) * stride;
  }
}

// Returns whether each window of a finite tile has two pixels within kMostRange of the tile's
// largest. One pixel is not enough: an output with a small weight for that pixel would be mostly
// error.
HWY_NOINLINE bool WindowsAreInRange(const InputTile& tile, int64_t side) {
  std::array<float, kMaxPositions> sizes{};
  for (int64_t i = 0; i < side * side; ++i) {
    Vector size = Splat(0);
    ForEachVector(tile.channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
      size = hn::Max(
          size, hn::Mul(hn::Abs(lanes.Load(tile.pixels[i] + c)), lanes.Load(tile.strengths + c)));
    });
    sizes[i] = hn::ReduceMax(Floats(), size);
  }
  const float largest = *std::ranges::max_element(sizes);
  for (int64_t output = 0; output < tile.rows * tile.columns; ++output) {
    const float* window = &sizes[output / tile.columns * side + output % tile.columns];
    int near = 0;
    for (int64_t tap = 0; tap < 9; ++tap) {
      near += window[tap / 3 * side + tap % 3] * kMostRange >= largest ? 1 : 0;
    }
    if (near < 2) return false;
  }
  return true;
}

// A quick form of that check, which most tiles pass. Every window includes some of the four pixels
// in the middle of the tile. So it suffices that each of the four has a large enough share of
// `energy`, the tile's weighted sum of squares.
HWY_INLINE bool MiddleIsInRange(const InputTile& tile, int64_t side, float energy) {
  constexpr float kClearOfUnderflow = 1e-20F;
  const int64_t rows[] = {std::min<int64_t>(tile.rows - 1, 2), std::min<int64_t>(tile.rows, 3)};
  const int64_t columns[] = {std::min<int64_t>(tile.columns - 1, 2),
                             std::min<int64_t>(tile.columns, 3)};
  Vector sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
  ForEachVector(tile.channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
    const Vector strength = lanes.Load(tile.strengths + c);
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Vector x = lanes.Load(tile.pixels[rows[i / 2] * side + columns[i % 2]] + c);
      sums[i] = hn::MulAdd(hn::Mul(x, x), hn::Mul(strength, strength), sums[i]);
    }
  });
  float least = INFINITY;
  TENON_UNROLL
  for (const Vector sum : sums) least = std::min(least, hn::ReduceSum(Floats(), sum));
  return least >= std::max(energy / (kMostRange * kMostRange), kClearOfUnderflow);
}

template <int kSize>
bool Input(const InputTile& tile, float* positions, int64_t stride) {
  constexpr int kSide = kSize + 2;
  const float* const* pixels = tile.pixels.data();
  const float* strengths = tile.strengths;
  constexpr int64_t kStoreLead = 32;
  const int64_t lead = tile.lead;
  Vector energies = Splat(0);
  ForEachVector(tile.channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
    const Vector strength = lanes.Load(strengths + c);
    Vector rows[kSide][kSide];
    for (int y = 0; y < kSide; ++y) {
      Vector squares = Splat(0);
      TENON_UNROLL
      for (int x = 0; x < kSide; ++x) {
        rows[y][x] = lanes.Load(pixels[y * kSide + x] + c);
        squares = hn::MulAdd(rows[y][x], rows[y][x], squares);
      }
      if (lead != 0) {
        TENON_UNROLL
        for (int x = 0; x < kSize; ++x) hwy::Prefetch(pixels[y * kSide + x] + c + lead);
      }
      energies = hn::MulAdd(squares, hn::Mul(strength, strength), energies);
      InputLine(rows[y]);
    }
    for (int x = 0; x < kSide; ++x) {
      Vector column[kSide];
      TENON_UNROLL
      for (int y = 0; y < kSide; ++y) column[y] = rows[y][x];
      InputLine(column);
      TENON_UNROLL
      for (int y = 0; y < kSide; ++y) {
        float* target = positions + (y * kSide + x) * stride + c;
        // Reading the weights has pushed the positions out of the cache since the last block.
        hwy::Prefetch(target + kStoreLead);
        lanes.Store(column[y], target);
      }
    }
  });
  const float energy = hn::ReduceSum(Floats(), energies);
  return std::isfinite(energy) &&
         (MiddleIsInRange(tile, kSide, energy) || WindowsAreInRange(tile, kSide));
}

template <int kSize>
void Output(const float* positions, int64_t stride, const OutputTile tile) {
  constexpr int kSide = kSize + 2;
  const Epilogue& epilogue = tile.epilogue;
  const Vector low = Splat(epilogue.activation.low);
  const Vector high = Splat(epilogue.activation.high);
  ForEachVector(tile.channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
    Vector rows[kSize][kSide];
    for (int x = 0; x < kSide; ++x) {
      Vector column[kSide];
      TENON_UNROLL
      for (int y = 0; y < kSide; ++y) {
        column[y] = lanes.Load(positions + (y * kSide + x) * stride + c);
      }
      OutputLine(column);
      TENON_UNROLL
      for (int y = 0; y < kSize; ++y) rows[y][x] = column[y];
    }
    const Vector bias = epilogue.bias != nullptr ? lanes.Load(epilogue.bias + c) : Splat(0);
    for (int64_t y = 0; y < tile.rows; ++y) {
      OutputLine(rows[y]);
      TENON_UNROLL
      for (int x = 0; x < kSize; ++x) {
        if (x >= tile.columns) break;
        const int64_t element = y * tile.row_stride + x * tile.column_stride + c;
        Vector sum = hn::Add(rows[y][x], bias);
        if (epilogue.residual != nullptr) {
          sum = hn::Add(sum, lanes.Load(epilogue.residual + element));
        }
        lanes.Store(Bound(sum, low, high), tile.pixels + element);
      }
    }
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void TransformWeights(Isa isa, int size, const float* taps, int64_t count, float* positions,
                      int64_t position_stride) {
  (size == 2 ? TENON_DISPATCH(isa, Weights<2>) : TENON_DISPATCH(isa, Weights<4>))(
      taps, count, positions, position_stride);
}

bool TransformInputTile(Isa isa, int size, const InputTile& tile, float* positions,
                        int64_t position_stride) {
  return (size == 2 ? TENON_DISPATCH(isa, Input<2>) : TENON_DISPATCH(isa, Input<4>))(
      tile, positions, position_stride);
}

void TransformOutputTile(Isa isa, int size, const float* positions, int64_t position_stride,
                         const OutputTile& tile) {
  (size == 2 ? TENON_DISPATCH(isa, Output<2>) : TENON_DISPATCH(isa, Output<4>))(
      positions, position_stride, tile);
  tile.FinishActivation(isa);
}

}  // namespace tenon::cpu
#endif
