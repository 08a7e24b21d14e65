// AffineGrid, which makes a grid of coordinates, and GridSample, which interpolates an image at the
// points of such a grid.

#include <algorithm>
#include <cmath>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/own_scratch.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/sampling/interpolation.h"

namespace tenon::cpu {
namespace {

template <class T>
void AddToRow(const double* across, const double* rest, int64_t count, T* output) {
  TENON_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) output[i] = static_cast<T>(across[i] + rest[i]);
}

// Coordinates run from -1 to 1, and are listed from the last axis to the first. A row of the grid
// is the sum of what the last axis gives, which all rows of an image share, and of one point.
template <class T>
void AffineGrid(const KernelContext& context) {
  const Shape shape = context.output(0).shape();
  const int64_t axes = shape.back();
  const bool at_corners = context.attributes().Flag("align_corners");
  const auto coordinate = [&](int64_t index, int64_t size) {
    const auto x = static_cast<double>(index);
    const auto length = static_cast<double>(size);
    return (at_corners ? 2 * x / std::max(length - 1, 1.0) : (2 * x + 1) / length) - 1;
  };
  const int64_t width = shape[axes];
  const int64_t length = width * axes;
  const int64_t rows = ElementCount(shape.subspan(1, axes - 1));
  const auto add = Vectorized<AddToRow<T>>(IsaOf(context));
  // The point is repeated, so that a few vectors take the place of a loop over its coordinates.
  const int64_t piece = std::min<int64_t>(width, 32) * axes;
  const auto make_rows = [&](const Context& own, int64_t begin, int64_t end) {
    auto* across = own.Scratch<double>(length);
    auto* point = own.Scratch<double>(piece);
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < axes; ++i) {
        const T* theta = &context.Input<T>(0)[(row / rows * axes + i) * (axes + 1)];
        for (int64_t x = 0; x < width && (row == begin || row % rows == 0); ++x) {
          across[x * axes + i] = theta[axes] + theta[0] * coordinate(x, width);
        }
        double sum = 0;
        for (int64_t j = 1, rest = row; j < axes; rest /= shape[axes - j++]) {
          sum += theta[j] * coordinate(rest % shape[axes - j], shape[axes - j]);
        }
        for (int64_t at = i; at < piece; at += axes) point[at] = sum;
      }
      T* output = &context.Output<T>(0)[row * length];
      for (int64_t at = 0; at < length; at += piece) {
        add(across + at, point, std::min(piece, length - at), output + at);
      }
    }
  };
  ParallelRangesWithScratch(context, shape[0] * rows, length, make_rows);
}

// How GridSample turns the coordinates along an axis into taps.
struct GridMode {
  enum Filter : uint8_t { kLinear, kCubic, kNearest };
  enum Padding : uint8_t { kZeros, kBorder, kReflection };

  explicit GridMode(const Attributes& attributes)
      : filter(static_cast<Filter>(
            attributes.Choose("mode", {"linear", "cubic", "nearest", "bilinear", "bicubic"}) % 3)),
        padding(static_cast<Padding>(
            attributes.Choose("padding_mode", {"zeros", "border", "reflection"}))),
        margin(attributes.Flag("align_corners") ? 0 : 0.5) {}

  int64_t taps() const { return filter == kNearest ? 1 : filter == kLinear ? 2 : 4; }

  Filter filter;
  Padding padding;
  double margin;
};

// Applies the padding mode to positions on an axis whose last pixel is `last`.
void PlaceOnAxis(const GridMode& mode, double last, PointValues& positions) {
  if (mode.padding == GridMode::kZeros || last < 0) return;
  const double margin = mode.margin;
  const double period = 2 * (last + 2 * margin);
  if (mode.padding == GridMode::kReflection && period > 0) {
    // Beyond this, the vector formula for the remainder would not be exact.
    constexpr double kFar = 0x1p50;
    for (double& x : positions) {
      if (std::abs(x) > kFar) [[unlikely]] {
        x = std::remainder(x + margin, period) - margin;
      }
    }
    for (double& x : positions) {
      x = std::abs(x + margin - period * std::nearbyint((x + margin) / period)) - margin;
    }
  }
  for (double& x : positions) x = x < 0 ? 0 : x;
  for (double& x : positions) x = x > last ? last : x;
}

// The cubic convolution kernel, for distances up to 1 and from 1 to 2.
constexpr double kCubicA = -0.75;
double CubicNear(double x) { return ((kCubicA + 2) * x - (kCubicA + 3)) * x * x + 1; }
double CubicFar(double x) { return kCubicA * (x - 1) * (x - 2) * (x - 2); }

// Turns coordinates into positions, in place. Unless the filter is linear, it also finds the taps.
void LocateOnAxis(const GridMode& mode, int64_t size, PointValues& values, PointTap* taps) {
  const auto last = static_cast<double>(size - 1);
  const double margin = mode.margin;
  for (double& x : values) x = (x + 1) / 2 * (last + 2 * margin) - margin;
  if (mode.filter == GridMode::kCubic) {
    TENON_INDEPENDENT
    for (int64_t p = 0; p < kPointsInBatch; ++p) {
      const double below = std::floor(values[p]);
      const double t = values[p] - below;
      for (int k = 0; k < 4; ++k) taps[k].positions[p] = below + (k - 1);
      taps[0].weights[p] = CubicFar(1 + t);
      taps[1].weights[p] = CubicNear(t);
      taps[2].weights[p] = CubicNear(1 - t);
      taps[3].weights[p] = CubicFar(2 - t);
    }
  }
  const int places = mode.filter == GridMode::kCubic ? 4 : 1;
  for (int k = 0; k < places; ++k) PlaceOnAxis(mode, last, places > 1 ? taps[k].positions : values);
  if (mode.filter != GridMode::kNearest) return;
  TENON_INDEPENDENT
  for (int64_t p = 0; p < kPointsInBatch; ++p) {
    taps[0].positions[p] = std::nearbyint(values[p]);
    taps[0].weights[p] = 1;
  }
}

// Finds the terms of points of the grid, whose coordinates are floats or else doubles.
class GridLocator {
 public:
  explicit GridLocator(const KernelContext& context)
      : mode_(context.attributes()), space_(Image(context).space), isa_(IsaOf(context)) {
    const TensorView grid = context.input(1);
    if (grid.type() == kFloat32) {
      floats_ = grid.As<const float>().data();
    } else {
      doubles_ = NumbersAs<double>(context, grid).data();
    }
  }

  int64_t taps() const { return mode_.taps(); }

  template <class Real>
  void Locate(int64_t first, int64_t count, Samples<Real>& samples) const {
    const int64_t axes = std::ssize(space_);
    samples.Start(count);
    for (int64_t axis = 0; axis < axes; ++axis) {
      PointValues values;
      for (int64_t p = 0; p < count; ++p) {
        const int64_t index = (first + p + 1) * axes - 1 - axis;
        values[p] = floats_ != nullptr ? floats_[index] : doubles_[index];
      }
      std::fill(values.begin() + count, values.end(), 0);
      PointTap taps[4];
      Vectorized<LocateOnAxis>(isa_)(mode_, space_[axis], values, taps);
      if (mode_.filter == GridMode::kLinear) {
        samples.ExtendLinearly(space_[axis], values);
      } else {
        samples.Extend(space_[axis], std::span(taps).first(mode_.taps()));
      }
    }
  }

 private:
  GridMode mode_;
  Shape space_;
  Isa isa_;
  const float* floats_ = nullptr;
  const double* doubles_ = nullptr;
};

template <class T>
void GridSample(const KernelContext& context) {
  const Image image(context);
  const GridLocator locator(context);
  const int64_t channels = image.channels;
  const int64_t plane = ElementCount(image.space);
  const int64_t points = ElementCount(context.output(0).shape().subspan(2));
  const int64_t terms = ElementCount(Dims::Filled(image.space.size(), locator.taps()));
  const int64_t batches = CeilDiv(points, kPointsInBatch);
  const int64_t together = ImagesToHold(context, image.batch, channels * plane);
  ImageReader<T> reader(context, together, channels, plane,
                        static_cast<double>(points) * static_cast<double>(terms));
  T* output = context.Output<T>(0).data();
  for (int64_t held = 0; held < image.batch; held += together) {
    const int64_t images = std::min(together, image.batch - held);
    reader.Hold(context, context.Input<T>(0).data() + held * channels * plane, images);
    const auto sample = [&](const Context& own, int64_t begin, int64_t end) {
      Samples<BlendedAs<T>> samples(own, locator.taps(), image.space.size());
      for (int64_t item = begin; item < end; ++item) {
        const int64_t n = held + item / batches;
        const int64_t first = item % batches * kPointsInBatch;
        locator.Locate(n * points + first, std::min(kPointsInBatch, points - first), samples);
        reader.Read(samples.terms(), n - held, 0, channels, output + n * channels * points + first,
                    points);
      }
    };
    ParallelRangesWithScratch(context, images * batches, kPointsInBatch * (channels + 8), sample);
  }
}

}  // namespace

Kernel MakeAffineGrid(PrepareContext& context) {
  return KernelByType<kOnnxAffineGridTypes>(context, []<class T> { return AffineGrid<T>; });
}

Kernel MakeGridSample(PrepareContext& context) {
  return KernelByType<kOnnxGridSampleTypes>(context, []<class T> { return GridSample<T>; });
}

}  // namespace tenon::cpu
