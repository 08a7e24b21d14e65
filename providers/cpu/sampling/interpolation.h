// Interpolates images between their pixels, for a batch of points at a time. For example, this
// samples all channels of an image bilinearly:
//
//   samples.Start(points);
//   samples.ExtendLinearly(height, rows);     // Two terms for each point.
//   samples.ExtendLinearly(width, columns);   // Four terms.
//   reader.Read(samples.terms(), image, 0, channels, output, output_plane);

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <type_traits>

#include "providers/cpu/common/columns.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/sampling/blend.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

inline constexpr int64_t kPointsInBatch = 64;

// One number for each point of a batch. Those past the last point must be initialized too.
struct alignas(64) PointValues : std::array<double, kPointsInBatch> {};

// The type in which elements of type T are interpolated.
template <class T>
using BlendedAs = std::conditional_t<std::is_same_v<T, float>, float, double>;

// For each point, a whole position on an axis and the weight of that position.
struct PointTap {
  PointValues positions;
  PointValues weights;
};

// The terms of each point of a batch, which are built up one axis at a time.
template <class Real>
class Samples {
 public:
  // There will be `axes` axes with `taps` taps each. The memory is scratch of `context`.
  Samples(const Context& context, int64_t taps, size_t axes);

  // Begins anew, with this many points. If `weights` is not null, it has a factor for each.
  void Start(int64_t points, const Real* weights = nullptr);
  // Adds the next axis, which has this size. A tap outside it is left out, and so is one of weight
  // 0.
  void Extend(int64_t size, std::span<const PointTap> taps);
  void ExtendLinearly(int64_t size, const PointValues& positions);

  Terms<Real> terms() const {
    return {pixels_, weights_, count_, kPointsInBatch, points_, Combine::kSum};
  }

 private:
  Isa isa_;
  int64_t* pixels_;
  Real* weights_;
  int64_t count_ = 0;
  int64_t points_ = 0;
};

// Applies terms to the channels of images that have their channels first. If enough pixels will be
// read, it first moves the channels last, so that vectors can run along them.
template <class T>
class ImageReader {
 public:
  using Real = BlendedAs<T>;

  // The reader will hold up to `images` images, and read about `reads` pixels of each.
  ImageReader(const Context& context, int64_t images, int64_t channels, int64_t pixels,
              double reads)
      : isa_(IsaOf(context)), channels_(channels), pixels_(pixels) {
    constexpr int64_t kLeastChannels = 8;
    if (std::is_same_v<T, Real> && channels >= kLeastChannels && pixels > 0 &&
        2 * reads >= static_cast<double>(pixels)) {
      moved_ = context.Scratch<T>(images * channels * pixels);
    }
  }

  void Hold(const Context& context, const T* data, int64_t images) {
    planes_ = data;
    if (moved_ != nullptr) TransposeMatrices(context, images, channels_, pixels_, data, moved_);
  }

  // Writes result p of the channel `first + c` to output[c * stride + p], for `count` channels.
  // There may be at most kPointsInBatch results.
  void Read(const Terms<Real>& terms, int64_t image, int64_t first, int64_t count, T* output,
            int64_t stride) const {
    const int64_t start = image * channels_ * pixels_;
    if constexpr (std::is_same_v<T, Real>) {
      if (moved_ != nullptr) {
        return ReadPixels(terms, moved_ + start + first, count, output, stride);
      }
    }
    const T* planes = planes_ + start + first * pixels_;
    for (int64_t c = 0; c < count; c += kPlanesTogether) {
      const int64_t together = std::min(count - c, kPlanesTogether);
      const auto read = terms.combine == Combine::kMax
                            ? &ImageReader::ReadPlanes<kPlanesTogether, std::is_same_v<T, Real>>
                        : together == 1 ? &ImageReader::ReadPlanes<1, false>
                                        : &ImageReader::ReadPlanes<kPlanesTogether, false>;
      (this->*read)(terms, planes + c * pixels_, together, output + c * stride, stride);
    }
  }

 private:
  static constexpr int64_t kPlanesTogether = 4;

  void ReadPixels(const Terms<T>& terms, const T* pixels, int64_t count, T* output,
                  int64_t stride) const {
    constexpr auto kSize = static_cast<int64_t>(sizeof(T));
    constexpr int64_t kChannels = 256 / kSize;
    alignas(64) T tile[kPointsInBatch * kChannels];
    for (int64_t c = 0; c < count; c += kChannels) {
      const int64_t width = std::min(count - c, kChannels);
      BlendPixels(isa_, terms, pixels + c, channels_, width, tile);
      TransposeBlock(
          isa_, kSize,
          {reinterpret_cast<std::byte*>(output + c * stride), stride * kSize,
           reinterpret_cast<const std::byte*>(tile), width * kSize, width, terms.outputs});
    }
  }

  // Reads `count` planes, at most kPlanes. The last one stands in for those that are missing.
  template <int64_t kPlanes, bool kIsMax>
  void ReadPlanes(const Terms<Real>& terms, const T* planes, int64_t count, T* output,
                  int64_t stride) const {
    const T* sources[kPlanes];
    T* targets[kPlanes];
    for (int64_t c = 0; c < kPlanes; ++c) {
      sources[c] = planes + std::min(c, count - 1) * pixels_;
      targets[c] = output + std::min(c, count - 1) * stride;
    }
    for (int64_t p = 0; p < terms.outputs; ++p) {
      Real results[kPlanes];
      std::fill_n(results, kPlanes, kIsMax ? kLowest<Real> : 0);
      for (int64_t k = 0, term = p; k < terms.count; ++k, term += terms.stride) {
        const int64_t pixel = terms.pixels[term];
        if (!kIsMax && pixel < 0) continue;
        for (int64_t c = 0; c < kPlanes; ++c) {
          const Real value =
              pixel < 0 ? 0 : terms.weights[term] * static_cast<Real>(sources[c][pixel]);
          results[c] = kIsMax ? std::max(results[c], value) : results[c] + value;
        }
      }
      for (int64_t c = 0; c < kPlanes; ++c) targets[c][p] = ConvertNumber<T>(results[c]);
    }
  }

  Isa isa_;
  int64_t channels_;
  int64_t pixels_;
  const T* planes_ = nullptr;
  T* moved_ = nullptr;
};

// How many images of this many elements to hold at a time: enough to fill half the second cache of
// each thread.
inline int64_t ImagesToHold(const Context& context, int64_t images, int64_t elements) {
  const int64_t fitting = CachesOf(context).level2 / 2 / std::max<int64_t>(elements, 1);
  return std::clamp<int64_t>(fitting * context.threads(), 1, images);
}

}  // namespace tenon::cpu
