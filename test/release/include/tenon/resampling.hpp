// Where in its input each output of a Resize node lies.

#ifndef TENON_RESAMPLING_HPP_
#define TENON_RESAMPLING_HPP_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "tenon/geometry.hpp"

namespace tenon {

class Resampling {
 public:
  enum class Filter : uint8_t { kNearest, kLinear, kCubic };

  // The node's scales or sizes must have their data.
  explicit Resampling(const NodeView& node) : Resampling(node, node.input(0).shape()) {}

  Resampling(const NodeView& node, Shape input_shape)
      : input(input_shape), output(input_shape), is_old_(node.opset() < 11) {
    const Attributes attributes = node.attributes();
    filter = Choose<Filter>(attributes, "mode", {"nearest", "linear", "cubic"});
    mapping_ = Choose<Mapping>(
        attributes, "coordinate_transformation_mode",
        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
         "asymmetric", "align_corners", "tf_crop_and_resize"});
    rounding_ = Choose<Rounding>(attributes, "nearest_mode",
                                 {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    if (is_old_) mapping_ = Mapping::kAsymmetric;

    Dims axes = attributes.Ints("axes");
    if (axes.empty()) axes = FirstAxes(input.size());
    ResolveDistinctAxes(axes, input.size());
    for (int64_t& axis : axes) axis = static_cast<int64_t>(ResolveAxis(axis, input.size()));
    std::ranges::copy(input, lengths_.begin());
    const auto scales = List<float>(node.input(is_old_ ? 1 : 2), "scales", axes.size());
    const auto sizes = List<int64_t>(node.input(3), "sizes", axes.size());
    Require(scales.empty() != sizes.empty(), "expected either scales or sizes");
    if (sizes.empty()) {
      Scale(axes, scales);
    } else {
      Fit(axes, sizes, attributes);
    }
    if (crops()) Crop(axes, node.input(1));
  }

  // Whether a position outside the input gets `extrapolation_value`, and not the nearest edge.
  bool crops() const { return mapping_ == Mapping::kCrop; }

  double scale(size_t axis) const { return lengths_[axis] / static_cast<double>(input[axis]); }

  // In units of the input's elements.
  double Position(size_t axis, int64_t index) const {
    const auto x = static_cast<double>(index);
    const auto from = static_cast<double>(input[axis]);
    const double to = lengths_[axis];
    const double centre = (x + 0.5) * from / to;
    const int64_t gaps = output[axis] - 1;
    const double share = gaps > 0 ? x * (from - 1) / static_cast<double>(gaps) : 0;
    switch (mapping_) {
      case Mapping::kHalfPixel:
        return centre - 0.5;
      case Mapping::kSymmetric:
        return centre - 0.5 + from / 2 * (1 - static_cast<double>(output[axis]) / to);
      case Mapping::kPytorch:
        return output[axis] > 1 ? centre - 0.5 : 0;
      case Mapping::kTensorFlow:
        return centre;
      case Mapping::kAsymmetric:
        return x * from / to;
      case Mapping::kCorners:
        return share;
      case Mapping::kCrop:
        break;
    }
    const auto [start, end] = regions_[axis];
    return start * (from - 1) + (end - start) * (gaps > 0 ? share : (from - 1) / 2);
  }

  int64_t Nearest(size_t axis, int64_t index) const {
    const double x = Position(axis, index);
    const Rounding old = scale(axis) < 1 ? Rounding::kUp : Rounding::kDown;
    const std::array rounded = {std::ceil(x - 0.5), std::floor(x + 0.5), std::floor(x),
                                std::ceil(x)};
    return static_cast<int64_t>(std::clamp(rounded[static_cast<size_t>(is_old_ ? old : rounding_)],
                                           0.0, static_cast<double>(input[axis] - 1)));
  }

  Filter filter;
  Dims input;
  Dims output;

 private:
  // Each is in the order of the attribute's values.
  enum class Mapping : uint8_t {
    kHalfPixel,
    kSymmetric,
    kPytorch,
    kTensorFlow,
    kAsymmetric,
    kCorners,
    kCrop
  };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };
  enum class Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };

  // The first choice is the default.
  template <class Enum>
  static Enum Choose(const Attributes& attributes, std::string_view name,
                     std::initializer_list<std::string_view> choices) {
    return static_cast<Enum>(attributes.Choose(name, choices));
  }

  // An empty operand stands for one that is left out.
  template <class T>
  static std::span<const T> List(TensorView operand, std::string_view name, size_t size) {
    if (!operand || operand.count() == 0) return {};
    const std::span<const T> values = operand.As<const T>();
    Require(values.size() == size, "expected ", size, " ", name, ", but found ", values.size());
    return values;
  }

  void SetLength(int64_t axis, double length, double whole) {
    Require(whole < 0x1p62, "axis ", axis, " would grow too long");
    Require(whole == 0 || input[axis] != 0, "the empty axis ", axis, " cannot grow");
    lengths_[axis] = length;
    output[axis] = static_cast<int64_t>(whole);
  }

  void Scale(Shape axes, std::span<const float> scales) {
    for (size_t i = 0; i < axes.size(); ++i) {
      Require(scales[i] > 0, "scale ", i, " is not positive");
      const int64_t size = input[axes[i]];
      if (!IsKnown(size)) {
        if (scales[i] != 1) output[axes[i]] = kUnknown;
        continue;
      }
      // Rounded to float32 as in ONNX's shape inference, which makes 10 * 0.7 seven.
      double length = static_cast<double>(size) * scales[i];
      if (length < 0x1p24) length = static_cast<float>(length);
      SetLength(axes[i], length, std::floor(length));
    }
  }

  void Fit(Shape axes, Shape sizes, const Attributes& attributes) {
    const auto policy = Choose<Policy>(attributes, "keep_aspect_ratio_policy",
                                       {"stretch", "not_larger", "not_smaller"});
    double common = policy == Policy::kNotLarger ? HUGE_VAL : 0;
    bool is_known = true;
    for (size_t i = 0; i < axes.size(); ++i) {
      Require(sizes[i] >= 0 || !IsKnown(sizes[i]), "the sizes ", sizes, " have a negative one");
      is_known = is_known && IsKnown(sizes[i]) && IsKnown(input[axes[i]]);
      const auto size = static_cast<double>(sizes[i]);
      const double ratio = size / static_cast<double>(input[axes[i]]);
      common = policy == Policy::kNotLarger ? std::fmin(common, ratio) : std::fmax(common, ratio);
      if (policy == Policy::kStretch && IsKnown(sizes[i])) {
        SetLength(axes[i], size, size);
      } else {
        output[axes[i]] = policy == Policy::kStretch ? sizes[i] : kUnknown;
      }
    }
    if (policy == Policy::kStretch || !is_known) return;
    for (const int64_t axis : axes) {
      const double length = common * static_cast<double>(input[axis]);
      SetLength(axis, length, std::floor(length + 0.5));
    }
  }

  void Crop(Shape axes, TensorView roi) {
    regions_.fill({0, 1});
    if (roi && roi.data() == nullptr) return;  // Not known before the run.
    if (roi && roi.type() == kFloat64) return CropTo<double>(axes, roi);
    if (!roi || Bits(roi.type()) != 16) {
      CropTo<float>(axes, roi);  // Halves are widened for the run.
    }
  }

  template <class T>
  void CropTo(Shape axes, TensorView roi) {
    const std::span<const T> bounds = List<T>(roi, "bounds in roi", 2 * axes.size());
    Require(!bounds.empty(), "tf_crop_and_resize needs a roi");
    Require(std::ranges::all_of(bounds, [](T bound) { return std::isfinite(bound); }),
            "the roi is not finite");
    for (size_t i = 0; i < axes.size(); ++i) {
      regions_[axes[i]] = {bounds[i], bounds[axes.size() + i]};
    }
  }

  bool is_old_;  // Opset 10 has neither mappings nor a choice of rounding.
  Mapping mapping_;
  Rounding rounding_;
  std::array<double, TENON_MAX_RANK> lengths_{};  // The output's sizes, before they are rounded.
  std::array<std::array<double, 2>, TENON_MAX_RANK> regions_{};
};

}  // namespace tenon

#endif  // TENON_RESAMPLING_HPP_
