// AffineGrid, which makes a grid of coordinates, and GridSample, which interpolates an image at the
// points of such a grid.

#include <algorithm>
#include <cmath>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/sampling/interpolation.h"

namespace tenon::cpu {
namespace {

// Coordinates run from -1 to 1, and are listed from the last axis to the first.
template <class T>
void AffineGrid(const KernelContext& context) {
  const Shape shape = context.output(0).shape();
  const int64_t axes = shape.back();
  const bool at_corners = context.attributes().Flag("align_corners");
  const int64_t pixels = ElementCount(shape.subspan(1, axes));
  const T* theta = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  ParallelItems(context, shape[0] * pixels, axes * axes, [&](int64_t point) {
    for (int64_t i = 0; i < axes; ++i) {
      const T* row = theta + (point / pixels * axes + i) * (axes + 1);
      double sum = row[axes];
      for (int64_t j = 0, rest = point; j < axes; rest /= shape[axes - j++]) {
        const auto size = static_cast<double>(shape[axes - j]);
        const auto index = static_cast<double>(rest % shape[axes - j]);
        sum += row[j] *
               ((at_corners ? 2 * index / std::max(size - 1, 1.0) : (2 * index + 1) / size) - 1);
      }
      output[point * axes + i] = static_cast<T>(sum);
    }
  });
}

class GridReader {
 public:
  explicit GridReader(const Attributes& attributes)
      : filter_(static_cast<Filter>(
            attributes.Choose("mode", {"linear", "cubic", "nearest", "bilinear", "bicubic"}) % 3)),
        padding_(static_cast<Padding>(
            attributes.Choose("padding_mode", {"zeros", "border", "reflection"}))),
        margin_(attributes.Flag("align_corners") ? 0 : 0.5) {}

  void Extend(Sample& sample, int64_t size, double coordinate) const {
    const auto last = static_cast<double>(size - 1);
    const double x = (coordinate + 1) / 2 * (last + 2 * margin_) - margin_;
    const auto place = [&](double position) { return Place(position, last); };
    if (filter_ == kNearest) return sample.Extend(size, std::nearbyint(place(x)), {1}, place);
    if (filter_ == kLinear) return sample.ExtendLinearly(size, place(x));
    const double t = x - std::floor(x);
    sample.Extend(size, std::floor(x) - 1, {Far(1 + t), Near(t), Near(1 - t), Far(2 - t)}, place);
  }

 private:
  enum Filter : uint8_t { kLinear, kCubic, kNearest };
  enum Padding : uint8_t { kZeros, kBorder, kReflection };

  static constexpr double kCubicA = -0.75;
  // The cubic convolution kernel, for distances up to 1 (Near) and from 1 to 2 (Far).
  static double Near(double x) { return ((kCubicA + 2) * x - (kCubicA + 3)) * x * x + 1; }
  static double Far(double x) { return kCubicA * (x - 1) * (x - 2) * (x - 2); }

  // Applies the padding mode to the position x on an axis whose last pixel is `last`.
  double Place(double x, double last) const {
    if (padding_ == kZeros || last < 0) return x;
    const double width = last + 2 * margin_;
    if (padding_ == kReflection && width > 0) {
      x = std::abs(std::remainder(x + margin_, 2 * width)) - margin_;
    }
    return std::clamp(x, 0.0, last);
  }

  Filter filter_;
  Padding padding_;
  double margin_;
};

template <class T>
void GridSample(const KernelContext& context) {
  const Image image(context);
  const GridReader reader(context.attributes());
  const int64_t axes = std::ssize(image.space);
  const int64_t plane = ElementCount(image.space);
  const int64_t points = ElementCount(context.output(0).shape().subspan(2));
  const TensorView grid = context.input(1);
  const T* input = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  ParallelRanges(
      context, image.batch * points, 4 * image.channels + 32, [&](int64_t begin, int64_t end) {
        Sample sample;
        for (int64_t point = begin; point < end; ++point) {
          sample.Start();
          for (int64_t axis = 0; axis < axes; ++axis) {
            reader.Extend(sample, image.space[axis],
                          LoadNumber(grid, (point + 1) * axes - 1 - axis));
          }
          const int64_t first = point / points * image.channels;
          T* result = output + first * points + point % points;
          for (int64_t c = 0; c < image.channels; ++c) {
            result[c * points] = ConvertNumber<T>(sample.Of(input + (first + c) * plane));
          }
        }
      });
}

}  // namespace

Kernel MakeAffineGrid(PrepareContext& context) {
  return KernelByType<kOnnxAffineGridTypes>(context, []<class T> { return AffineGrid<T>; });
}

Kernel MakeGridSample(PrepareContext& context) {
  return KernelByType<kOnnxGridSampleTypes>(context, []<class T> { return GridSample<T>; });
}

}  // namespace tenon::cpu
