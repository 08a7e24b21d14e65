#include "providers/cpu/conv/channelwise.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/conv/channelwise_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Reduces the taps of kPixels adjacent windows at once, so that the windows share each weight and
// hide one another's latency. If the taps come in runs of kRun adjacent pixels and the windows are
// kStep pixels apart, overlapping windows also share the pixels that they load. `Fold` is one of
// the three structs below.
template <int kPixels, int kRun, int kStep, class Fold>
HWY_INLINE void FoldPixels(const Images& images, const WindowSpan& span, int64_t pixel,
                           const Fold& fold) {
  const int64_t channels = images.channels;
  const int64_t step = span.step * channels;
  const float* input = images.input + pixel * step;
  float* output = images.output;
  const int64_t first = (span.first + pixel) * channels;
  const std::span<const Tap> taps = span.taps;
  ForEachVector(channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
    Vector results[kPixels];
    TENON_UNROLL
    for (int p = 0; p < kPixels; ++p) results[p] = fold.Start(c, lanes);
    for (size_t t = 0; t < taps.size(); t += kRun) {
      Vector weights[kRun];
      TENON_UNROLL
      for (int k = 0; k < kRun; ++k) {
        weights[k] = fold.Weight(taps[t].weight + k * channels + c, lanes);
      }
      const float* source = input + taps[t].input + c;
      TENON_UNROLL
      for (int x = 0; x < (kPixels - 1) * kStep + kRun; ++x) {
        const Vector value = lanes.Load(source);
        source += kRun == 1 ? step : channels;
        TENON_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          const int k = x - p * kStep;
          if (k >= 0 && k < kRun) results[p] = fold.Add(results[p], value, weights[k]);
        }
      }
    }
    TENON_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const int64_t element = first + p * channels + c;
      lanes.Store(fold.Finish(results[p], element, lanes), output + element);
    }
  });
}

// Computes whole blocks of kPixels outputs from `pixel` on, and returns the first output that is
// left.
template <int kPixels, int kRun = 1, int kStep = 1, class Fold>
HWY_NOINLINE int64_t FoldBlocks(const Images& images, const WindowSpan& span, int64_t pixel,
                                const Fold fold) {
  for (; pixel + kPixels <= span.count; pixel += kPixels) {
    FoldPixels<kPixels, kRun, kStep>(images, span, pixel, fold);
  }
  return pixel;
}

template <class Fold>
void FoldRest(const Images& images, const WindowSpan& span, int64_t pixel, const Fold& fold) {
  if (span.count - pixel >= 4) pixel = FoldBlocks<4>(images, span, pixel, fold);
  if (span.count - pixel >= 2) pixel = FoldBlocks<2>(images, span, pixel, fold);
  if (span.count > pixel) FoldBlocks<1>(images, span, pixel, fold);
}

struct WeightedSum {
  HWY_INLINE Vector Start(int64_t c, auto lanes) const {
    return bias != nullptr ? lanes.Load(bias + c) : Splat(0);
  }
  HWY_INLINE Vector Weight(int64_t index, auto lanes) const { return lanes.Load(weights + index); }
  static HWY_INLINE Vector Add(Vector sum, Vector x, Vector weight) {
    return hn::MulAdd(x, weight, sum);
  }
  HWY_INLINE Vector Finish(Vector sum, int64_t element, auto lanes) const {
    if (residual != nullptr) sum = hn::Add(sum, lanes.Load(residual + element));
    return Bound(sum, Splat(low), Splat(high));
  }

  const float* weights;
  const float* bias;
  const float* residual;
  float low;
  float high;
};

struct ScaledSum {
  static HWY_INLINE Vector Start(int64_t /*c*/, auto /*lanes*/) { return Splat(0); }
  static HWY_INLINE Vector Weight(int64_t /*index*/, auto /*lanes*/) { return Splat(1); }
  static HWY_INLINE Vector Add(Vector sum, Vector x, Vector /*weight*/) { return hn::Add(sum, x); }
  HWY_INLINE Vector Finish(Vector sum, int64_t /*element*/, auto /*lanes*/) const {
    return hn::Mul(sum, Splat(scale));
  }

  float scale;
};

struct Largest {
  static HWY_INLINE Vector Start(int64_t /*c*/, auto /*lanes*/) { return Splat(-INFINITY); }
  static HWY_INLINE Vector Weight(int64_t /*index*/, auto /*lanes*/) { return Splat(1); }
  static HWY_INLINE Vector Add(Vector largest, Vector x, Vector /*weight*/) {
    return AtLeast(largest, x);
  }
  static HWY_INLINE Vector Finish(Vector largest, int64_t /*element*/, auto /*lanes*/) {
    return largest;
  }
};

void Depthwise(const Images& images, const WindowSpan& span, const float* weights,
               const Epilogue& epilogue) {
  const WeightedSum fold = {weights, epilogue.bias, epilogue.residual, epilogue.activation.low,
                            epilogue.activation.high};
  int64_t pixel = 0;
  if (span.run == 3 && span.step == 1) pixel = FoldBlocks<6, 3, 1>(images, span, 0, fold);
  if (span.run == 3 && span.step == 2) pixel = FoldBlocks<6, 3, 2>(images, span, 0, fold);
  if (kRegisters >= 32 && span.step == 1) {
    if (span.run == 5) pixel = FoldBlocks<10, 5, 1>(images, span, 0, fold);
    if (span.run == 7) pixel = FoldBlocks<10, 7, 1>(images, span, 0, fold);
  }
  if (span.run == 5 && span.step == 1) pixel = FoldBlocks<5, 5, 1>(images, span, pixel, fold);
  if (span.run == 7 && span.step == 1) pixel = FoldBlocks<4, 7, 1>(images, span, pixel, fold);
  FoldRest(images, span, pixel, fold);
}

void MaxPool(const Images& images, const WindowSpan& span) { FoldRest(images, span, 0, Largest()); }

void SumPool(const Images& images, const WindowSpan& span, float scale) {
  FoldRest(images, span, 0, ScaledSum{scale});
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void DepthwiseSpan(Isa isa, const Images& images, const WindowSpan& span, const float* weights,
                   const Epilogue& epilogue) {
  TENON_DISPATCH(isa, Depthwise)(images, span, weights, epilogue);
  if (!epilogue.activation.needs_pass()) return;
  float* written = images.output + span.first * images.channels;
  Activate(isa, epilogue.activation, written, written, span.count * images.channels);
}

void MaxPoolSpan(Isa isa, const Images& images, const WindowSpan& span) {
  TENON_DISPATCH(isa, MaxPool)(images, span);
}

void SumPoolSpan(Isa isa, const Images& images, const WindowSpan& span, float scale) {
  TENON_DISPATCH(isa, SumPool)(images, span, scale);
}

}  // namespace tenon::cpu
#endif
