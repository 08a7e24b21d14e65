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
// the two structs below.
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

void MaxPool(const Images& images, const WindowSpan& span) { FoldRest(images, span, 0, Largest()); }

void SumPool(const Images& images, const WindowSpan& span, float scale) {
  FoldRest(images, span, 0, ScaledSum{scale});
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void MaxPoolSpan(Isa isa, const Images& images, const WindowSpan& span) {
  TENON_DISPATCH(isa, MaxPool)(images, span);
}

void SumPoolSpan(Isa isa, const Images& images, const WindowSpan& span, float scale) {
  TENON_DISPATCH(isa, SumPool)(images, span, scale);
}

}  // namespace tenon::cpu
#endif
