#include "providers/dnnl/host/scatter.h"

namespace tenon::onednn {
namespace {

// The output pixel on which the product of an input pixel and a tap falls, or -1 if it is cropped.
int64_t TargetOf(const Window& window, int64_t pixel, int64_t tap) {
  int64_t target = 0;
  int64_t step = 1;
  for (size_t axis = window.input.size(); axis-- > 0;) {
    const int64_t at = pixel % window.input[axis] * window.strides[axis] +
                       tap % window.kernel[axis] * window.dilations[axis] - window.before[axis];
    if (at < 0 || at >= window.output[axis]) return -1;
    target += at * step;
    step *= window.output[axis];
    pixel /= window.input[axis];
    tap /= window.kernel[axis];
  }
  return target;
}

}  // namespace

void AddScattered(const Context& context, const Scattering& sizes, const float* x,
                  const float* weights, std::span<float> y) {
  const int64_t pixels = ElementCount(sizes.window.input);
  const int64_t taps = ElementCount(sizes.window.kernel);
  const int64_t plane_size = ElementCount(sizes.window.output);
  context.ParallelFor(std::ssize(y) / plane_size, [&](int64_t plane, int /*worker*/) {
    const float* image = x + plane / sizes.outputs * sizes.inputs * pixels;
    const float* filter = weights + plane % (sizes.groups * sizes.outputs) * sizes.inputs * taps;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t target = TargetOf(sizes.window, pixel, tap);
        for (int64_t c = 0; c < sizes.inputs && target >= 0; ++c) {
          y[plane * plane_size + target] += image[c * pixels + pixel] * filter[c * taps + tap];
        }
      }
    }
  });
}

}  // namespace tenon::onednn
