#include "providers/cpu/sampling/interpolation.h"

#include <bit>
#include <cmath>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/vectorized.h"

namespace tenon::cpu {
namespace {

// Multiplies the `count` terms by each tap in turn. The first tap comes last, since its products
// replace the old terms.
template <class Real>
void MultiplyTerms(const PointTap* taps, int64_t tap_count, int64_t size, int64_t count,
                   int64_t* pixels, Real* weights) {
  // Adding this leaves a whole number in the low bits, a conversion that all instruction sets have.
  constexpr double kShifter = 0x1.8p52;
  const auto limit = static_cast<double>(size);
  for (int64_t k = tap_count; k-- > 0;) {
    alignas(64) int64_t positions[kPointsInBatch];
    alignas(64) Real factors[kPointsInBatch];
    for (int64_t p = 0; p < kPointsInBatch; ++p) {
      const double position = taps[k].positions[p];
      const bool counts = (position >= 0) & (position < limit) & (taps[k].weights[p] != 0);
      positions[p] = std::bit_cast<int64_t>((counts ? position : -1) + kShifter) -
                     std::bit_cast<int64_t>(kShifter);
      factors[p] = static_cast<Real>(taps[k].weights[p]);
    }
    for (int64_t term = 0; term < count; ++term) {
      const int64_t from = term * kPointsInBatch;
      const int64_t to = (k * count + term) * kPointsInBatch;
      TENON_INDEPENDENT
      for (int64_t p = 0; p < kPointsInBatch; ++p) {
        const int64_t pixel = pixels[from + p] * size + positions[p];
        pixels[to + p] = (pixels[from + p] | positions[p]) < 0 ? -1 : pixel;
        weights[to + p] = weights[from + p] * factors[p];
      }
    }
  }
}

void FindLinearTaps(const PointValues& positions, PointTap* taps) {
  TENON_INDEPENDENT
  for (int64_t p = 0; p < kPointsInBatch; ++p) {
    const double below = std::floor(positions[p]);
    taps[0].positions[p] = below;
    taps[1].positions[p] = below + 1;
    taps[0].weights[p] = 1 - (positions[p] - below);
    taps[1].weights[p] = positions[p] - below;
  }
}

}  // namespace

template <class Real>
Samples<Real>::Samples(const Context& context, int64_t taps, size_t axes) : isa_(IsaOf(context)) {
  const int64_t entries = CheckedCount(Dims::Filled(axes, taps)) * kPointsInBatch;
  pixels_ = context.Scratch<int64_t>(entries);
  weights_ = context.Scratch<Real>(entries);
}

template <class Real>
void Samples<Real>::Start(int64_t points, const Real* weights) {
  points_ = points;
  count_ = 1;
  std::fill_n(pixels_, kPointsInBatch, 0);
  std::fill_n(weights_, kPointsInBatch, 1);
  if (weights != nullptr) std::copy_n(weights, points, weights_);
}

template <class Real>
void Samples<Real>::Extend(int64_t size, std::span<const PointTap> taps) {
  Vectorized<MultiplyTerms<Real>>(isa_)(taps.data(), std::ssize(taps), size, count_, pixels_,
                                        weights_);
  count_ *= std::ssize(taps);
}

template <class Real>
void Samples<Real>::ExtendLinearly(int64_t size, const PointValues& positions) {
  PointTap taps[2];
  Vectorized<FindLinearTaps>(isa_)(positions, taps);
  Extend(size, taps);
}

template class Samples<float>;
template class Samples<double>;

}  // namespace tenon::cpu
