#include "providers/cpu/simd/channelwise.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/channelwise.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Folds the taps of `kPixels` neighbouring windows at once, so that they share each weight and
// hide one another's latency.
template <int kPixels, class Start, class Fold, class Finish>
HWY_INLINE void FoldPixels(const Images& images, const WindowSpan& span, int64_t pixel,
                           const Start& start, const Fold& fold, const Finish& finish) {
  const int64_t channels = images.channels;
  const int64_t step = span.step * channels;
  const float* input = images.input + pixel * step;
  float* output = images.output;
  const int64_t first = (span.first + pixel) * channels;
  const std::span<const Tap> taps = span.taps;
  ForEachVector(channels, [&](int64_t c, auto lanes) TENON_INLINE_LAMBDA {
    Vector results[kPixels];
    TENON_UNROLL
    for (int p = 0; p < kPixels; ++p) results[p] = start(c, lanes);
    for (const Tap tap : taps) {
      TENON_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        results[p] =
            fold(results[p], lanes.Load(input + tap.input + p * step + c), tap.weight + c, lanes);
      }
    }
    TENON_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const int64_t element = first + p * channels + c;
      lanes.Store(finish(results[p], element, lanes), output + element);
    }
  });
}

template <class... Steps>
HWY_INLINE void FoldSpan(const Images& images, const WindowSpan& span, const Steps&... steps) {
  constexpr int kBlock = 6;
  int64_t pixel = 0;
  for (; pixel + kBlock <= span.count; pixel += kBlock)
    FoldPixels<kBlock>(images, span, pixel, steps...);
  for (; pixel + 2 <= span.count; pixel += 2) FoldPixels<2>(images, span, pixel, steps...);
  if (pixel < span.count) FoldPixels<1>(images, span, pixel, steps...);
}

void Depthwise(const Images& images, const WindowSpan& span, const float* weights,
               const Epilogue& epilogue) {
  const float* bias = epilogue.bias;
  const float* residual = epilogue.residual;
  const Vector low = Splat(epilogue.activation.low);
  const Vector high = Splat(epilogue.activation.high);
  FoldSpan(
      images, span,
      [&](int64_t c, auto lanes)
          TENON_INLINE_LAMBDA { return bias != nullptr ? lanes.Load(bias + c) : Splat(0); },
      [&](Vector sum, Vector x, int64_t weight, auto lanes)
          TENON_INLINE_LAMBDA { return hn::MulAdd(x, lanes.Load(weights + weight), sum); },
      [&](Vector sum, int64_t element, auto lanes) TENON_INLINE_LAMBDA {
        return Clamp(residual != nullptr ? hn::Add(sum, lanes.Load(residual + element)) : sum, low,
                     high);
      });
}

void MaxPool(const Images& images, const WindowSpan& span) {
  FoldSpan(
      images, span, [](int64_t, auto) TENON_INLINE_LAMBDA { return Splat(-INFINITY); },
      [](Vector largest, Vector x, int64_t, auto)
          TENON_INLINE_LAMBDA { return AtLeast(largest, x); },
      [](Vector largest, int64_t, auto) TENON_INLINE_LAMBDA { return largest; });
}

void SumPool(const Images& images, const WindowSpan& span, float scale) {
  FoldSpan(
      images, span, [](int64_t, auto) TENON_INLINE_LAMBDA { return Splat(0); },
      [](Vector sum, Vector x, int64_t, auto) TENON_INLINE_LAMBDA { return hn::Add(sum, x); },
      [&](Vector sum, int64_t, auto) TENON_INLINE_LAMBDA { return hn::Mul(sum, Splat(scale)); });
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
