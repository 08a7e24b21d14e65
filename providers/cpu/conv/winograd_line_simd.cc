// The transforms of Winograd's F(4, 4), which interpolates at three pairs of opposite points and at
// infinity.

#include "providers/cpu/conv/winograd_tile.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/conv/winograd_line_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// The rounding error is least if the arctangents of the seven points are evenly spaced. These are
// close to that, and all coefficients of their input and output transforms are exact in float32.
constexpr std::array<float, 3> kPoints = {0.25F, 0.8125F, 2};

constexpr float SquareOf(int pair) { return kPoints[pair % 3] * kPoints[pair % 3]; }

HWY_INLINE Vector AddScaled(Vector sum, float scale, Vector x) {
  return hn::MulAdd(Splat(scale), x, sum);
}

void Weights(const float* taps, int64_t tap_count, int64_t count, float* positions,
             int64_t stride) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto tap = [&](int64_t k) TENON_INLINE_LAMBDA {
      return k < tap_count ? Whole::Load(taps + k * count + i) : Splat(0);
    };
    TENON_UNROLL
    for (int pair = 0; pair < 3; ++pair) {
      const float square = SquareOf(pair);
      const Vector scale = Splat(
          1 / (2 * kPoints[pair] * (square - SquareOf(pair + 1)) * (square - SquareOf(pair + 2))));
      const Vector even = AddScaled(tap(0), square, tap(2));
      const Vector odd = hn::Mul(Splat(kPoints[pair]), AddScaled(tap(1), square, tap(3)));
      float* target = positions + int64_t{2} * pair * stride + i;
      Whole::Store(hn::Mul(hn::Add(odd, even), scale), target);
      Whole::Store(hn::Mul(hn::Sub(odd, even), scale), target + stride);
    }
    Whole::Store(tap(3), positions + (kLinePositions - 1) * stride + i);
  }
}

// Without the sign bit, floats sort like the integers of their bits, with NaN after infinity. This
// is the first to read a pixel, so it prefetches a `later` one.
HWY_INLINE float SizeOfPixel(const float* pixel, const float* later, const InputTiles& line) {
  const hn::RebindToSigned<Floats> ints;
  auto largest = hn::Zero(ints);
  ForEachVector(line.channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
    hwy::Prefetch(later + c);
    const Vector size = hn::Abs(hn::Mul(lanes.Load(pixel + c), lanes.Load(line.strengths + c)));
    largest = hn::Max(largest, hn::BitCast(ints, size));
  });
  return std::bit_cast<float>(
      std::min(hn::ReduceMax(ints, largest), std::bit_cast<int32_t>(INFINITY)));
}

void Input(const InputTiles line, float* positions, int64_t stride) {
  constexpr int64_t kLead = 8;
  const int64_t last = (line.tiles - 1) * kLineTile + kLinePositions - 1;
  int64_t measured = 0;
  for (int64_t tile = 0; tile < line.tiles; ++tile, positions += line.channels) {
    const float* const* pixels = line.pixels + tile * kLineTile;
    for (; measured < tile * kLineTile + kLinePositions; ++measured) {
      line.sizes[measured] =
          SizeOfPixel(line.pixels[measured], line.pixels[std::min(measured + kLead, last)], line);
    }
    ForEachVector(line.channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
      Vector d[kLinePositions];
      TENON_UNROLL
      for (int x = 0; x < kLinePositions; ++x) d[x] = lanes.Load(pixels[x] + c);
      TENON_UNROLL
      for (int pair = 0; pair < 3; ++pair) {
        // Applies the polynomial whose roots are the other two pairs, from the input x on.
        const auto others = [&](int x) TENON_INLINE_LAMBDA {
          return AddScaled(
              AddScaled(d[x + 4], -(SquareOf(pair + 1) + SquareOf(pair + 2)), d[x + 2]),
              SquareOf(pair + 1) * SquareOf(pair + 2), d[x]);
        };
        const Vector even = others(0);
        const Vector odd = others(1);
        float* target = positions + int64_t{2} * pair * stride + c;
        lanes.Store(AddScaled(odd, kPoints[pair], even), target);
        lanes.Store(AddScaled(odd, -kPoints[pair], even), target + stride);
        if (pair == 2) lanes.Store(AddScaled(others(2), -SquareOf(2), even), target + 2 * stride);
      }
    });
  }
}

void Output(const float* positions, int64_t stride, const OutputTile tile) {
  const Epilogue& epilogue = tile.epilogue;
  const Vector low = Splat(epilogue.activation.low);
  const Vector high = Splat(epilogue.activation.high);
  const float* ahead = (epilogue.residual != nullptr ? epilogue.residual : tile.pixels) +
                       2 * kLineTile * tile.column_stride;
  ForEachVector(tile.channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
    Vector y[kLineTile] = {Splat(0), Splat(0), Splat(0),
                           lanes.Load(positions + (kLinePositions - 1) * stride + c)};
    TENON_UNROLL
    for (int pair = 0; pair < 3; ++pair) {
      const float* source = positions + int64_t{2} * pair * stride + c;
      const Vector plus = lanes.Load(source);
      const Vector minus = lanes.Load(source + stride);
      y[0] = hn::Add(y[0], hn::Add(plus, minus));
      y[1] = AddScaled(y[1], kPoints[pair], hn::Sub(plus, minus));
      y[2] = AddScaled(y[2], SquareOf(pair), hn::Add(plus, minus));
      y[3] = AddScaled(y[3], kPoints[pair] * SquareOf(pair), hn::Sub(plus, minus));
    }
    const Vector bias = epilogue.bias != nullptr ? lanes.Load(epilogue.bias + c) : Splat(0);
    for (int64_t x = 0; x < tile.columns; ++x) {
      const int64_t element = x * tile.column_stride + c;
      hwy::Prefetch(ahead + element);
      Vector sum = hn::Add(y[x], bias);
      if (epilogue.residual != nullptr) sum = hn::Add(sum, lanes.Load(epilogue.residual + element));
      lanes.Store(Bound(sum, low, high), tile.pixels + element);
    }
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void TransformLineWeights(Isa isa, const float* taps, int64_t tap_count, int64_t count,
                          float* positions, int64_t position_stride) {
  TENON_DISPATCH(isa, Weights)(taps, tap_count, count, positions, position_stride);
}

void TransformInputLine(Isa isa, const InputTiles& line, float* positions,
                        int64_t position_stride) {
  TENON_DISPATCH(isa, Input)(line, positions, position_stride);
}

void TransformOutputLine(Isa isa, const float* positions, int64_t position_stride,
                         const OutputTile& tile) {
  TENON_DISPATCH(isa, Output)(positions, position_stride, tile);
  tile.FinishActivation(isa);
}

}  // namespace tenon::cpu
#endif
