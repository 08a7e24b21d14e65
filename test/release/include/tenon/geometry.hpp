// Axes, broadcasting, slices, padding and sliding windows, resolved once for the host's shape
// rules and for every provider. Each function checks its operands and tolerates unknown dimensions.

#ifndef TENON_GEOMETRY_HPP_
#define TENON_GEOMETRY_HPP_

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <numeric>
#include <string_view>

#include "tenon/node.hpp"
#include "tenon/types.hpp"

namespace tenon {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Counts a negative axis from the end.
inline size_t ResolveAxis(int64_t axis, size_t rank) {
  const auto limit = static_cast<int64_t>(rank);
  Require(axis >= -limit && axis < limit, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<size_t>(axis < 0 ? axis + limit : axis);
}

using AxisSet = std::bitset<TENON_MAX_RANK>;

inline AxisSet ResolveAxes(Shape axes, size_t rank) {
  AxisSet set;
  for (const int64_t axis : axes) set.set(ResolveAxis(axis, rank));
  return set;
}

inline AxisSet ResolveDistinctAxes(Shape axes, size_t rank) {
  const AxisSet set = ResolveAxes(axes, rank);
  Require(set.count() == axes.size(), "the axes ", axes, " name one axis twice");
  return set;
}

inline Dims FirstAxes(size_t count) {
  Dims axes = Dims::Filled(count, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// The axes that a Reduce operator removes.
inline AxisSet ReducedAxes(const NodeView& node) {
  const size_t rank = node.input(0).rank();
  const Dims axes = node.Ints("axes", 1);
  const bool all = axes.empty() && !node.attributes().Flag("noop_with_empty_axes");
  return ResolveAxes(all ? FirstAxes(rank) : axes, rank);
}

// The axis of Softmax or LogSoftmax. Before opset 13, all the axes after it are normalized with it.
inline size_t SoftmaxAxis(const NodeView& node) {
  const int64_t axis = node.attributes().Int("axis", node.opset() < 13 ? 1 : -1);
  return ResolveAxis(axis, node.input(0).rank());
}

// The axes of a MatMul operand that come before its matrix.
inline Shape BatchAxes(Shape shape) { return shape.first(std::max<size_t>(shape.size(), 2) - 2); }

// A permutation given as an attribute. Without one, the axes are reversed, as in Transpose.
inline Dims ResolvePermutation(Shape given, size_t rank) {
  Dims order = FirstAxes(rank);
  if (given.empty()) {
    std::ranges::reverse(order);
    return order;
  }
  Require(std::ranges::is_permutation(given, order), given, " is no permutation of ", rank,
          " axes");
  return given;
}

inline Dims Permute(Shape values, Shape order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(values[static_cast<size_t>(axis)]);
  return result;
}

// Row-major, in elements.
inline Dims Strides(Shape shape) {
  Dims strides = Dims::Filled(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

inline Dims Broadcast(Shape a, Shape b) {
  const Shape shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  int64_t* dim = result.end() - shorter.size();
  for (const int64_t other : shorter) {
    if (*dim == 1 || (!IsKnown(*dim) && IsKnown(other) && other != 1)) {
      *dim = other;
    } else if (other != 1 && other != *dim) {
      Require(!IsKnown(other), "the shapes ", a, " and ", b, " do not broadcast together");
      if (!IsKnown(*dim)) *dim = kUnknown;
    }
    ++dim;
  }
  return result;
}

// Strides that read `shape` as if it were broadcast to `rank` axes.
inline Dims BroadcastStrides(Shape shape, size_t rank) {
  Dims strides = Dims::Filled(rank - shape.size(), 0);
  const Dims own = Strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides.push_back(shape[axis] == 1 ? 0 : own[axis]);
  }
  return strides;
}

// What a Slice node selects on every axis of its input.
struct Slices {
  explicit Slices(const NodeView& node)
      : starts(Dims::Filled(node.input(0).rank(), 0)),
        steps(Dims::Filled(starts.size(), 1)),
        counts(node.input(0).shape()) {
    const Dims from = node.Ints("starts", 1);
    const Dims to = node.Ints("ends", 2);
    Dims axes = node.Ints("axes", 3);
    Dims by = node.Ints("steps", 4);
    if (axes.empty()) axes = FirstAxes(from.size());
    if (by.empty()) by = Dims::Filled(from.size(), 1);
    Require(to.size() == from.size() && axes.size() == from.size() && by.size() == from.size(),
            "starts ", from, ", ends ", to, ", axes ", axes, " and steps ", by,
            " differ in length");
    ResolveDistinctAxes(axes, counts.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      Select(ResolveAxis(axes[i], counts.size()), from[i], to[i], by[i]);
    }
  }

  Dims starts;
  Dims steps;
  Dims counts;

 private:
  void Select(size_t axis, int64_t start, int64_t end, int64_t step) {
    Require(step != 0, "a step is zero");
    const int64_t dim = counts[axis];
    if (!IsKnown(dim)) counts[axis] = kUnknown;
    if (!IsKnown(dim) || dim == 0) return;
    step = std::clamp(step, -dim, dim);
    const int64_t back = step < 0 ? 1 : 0;
    start = std::clamp<int64_t>(start < 0 ? start + dim : start, 0, dim - back);
    end = std::clamp<int64_t>(end < 0 ? end + dim : end, -back, dim - back);
    const int64_t distance = step < 0 ? start - end : end - start;
    starts[axis] = start;
    steps[axis] = step;
    counts[axis] = distance <= 0 ? 0 : CeilDiv(distance, step < 0 ? -step : step);
  }
};

// What a Pad node adds on every axis of its input. A negative amount crops.
struct Padding {
  explicit Padding(const NodeView& node)
      : before(Dims::Filled(node.input(0).rank(), 0)), after(before) {
    const Shape pads =
        node.input(1) ? node.input(1).As<const int64_t>() : node.attributes().Ints("pads");
    const Dims axes = node.input(3) ? node.Ints("axes", 3) : FirstAxes(before.size());
    Require(pads.size() == 2 * axes.size(), "expected ", 2 * axes.size(), " pads, but found ",
            pads);
    for (const int64_t pad : pads) {
      Require(pad >= INT32_MIN && pad <= INT32_MAX, "the pads ", pads, " are out of range");
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      const size_t axis = ResolveAxis(axes[i], before.size());
      before[axis] = pads[i];
      after[axis] = pads[axes.size() + i];
    }
  }

  Dims before;
  Dims after;
};

// The axes of an image: [batch, channels, space...], or [batch, space..., channels].
struct Image {
  Image(Shape shape, bool channels_last) : channels_last(channels_last) {
    Require(shape.size() >= 3, "expected a batch, channels and at least one spatial axis, but ",
            "the input has shape ", shape);
    batch = shape[0];
    channels = channels_last ? shape.back() : shape[1];
    space = shape.subspan(channels_last ? 1 : 2, shape.size() - 2);
  }
  // A node's first input.
  explicit Image(const NodeView& node)
      : Image(node.input(0).shape(), node.attributes().Flag("channels_last")) {}

  // The shape of another image in the same layout.
  Dims With(int64_t new_channels, Shape new_space) const {
    Dims shape = {batch};
    if (!channels_last) shape.push_back(new_channels);
    shape.append(new_space);
    if (channels_last) shape.push_back(new_channels);
    return shape;
  }

  bool channels_last;
  int64_t batch;
  int64_t channels;
  Shape space;
};

// The sliding window of a convolution or a pool, on each spatial axis.
struct Window {
  // Of a pool.
  Window(const Attributes& attributes, Shape input_size)
      : Window(attributes, input_size, attributes.Ints("kernel_shape"),
               attributes.Flag("ceil_mode")) {}

  Window(const Attributes& attributes, Shape input_size, Shape kernel_size, bool round_up = false)
      : input(input_size), kernel(kernel_size) {
    const std::string_view mode = ReadAttributes(attributes);
    for (size_t axis = 0; axis < input.size(); ++axis) {
      if (!IsKnown(input[axis]) || !IsKnown(kernel[axis])) continue;
      if (mode.starts_with("SAME")) {
        const int64_t last_start = (CeilDiv(input[axis], strides[axis]) - 1) * strides[axis];
        Pad(axis, last_start + extent(axis) - input[axis], mode);
      }
      output[axis] = Positions(axis, round_up);
    }
  }

  // Of a ConvTranspose, where tap t of input i adds to output i * stride + t * dilation - before.
  // `after` is what is cut from the end of that range, and negative if the output reaches past it.
  static Window Transposed(const Attributes& attributes, Shape input_size, Shape kernel_size) {
    Window window;
    window.input = input_size;
    window.kernel = kernel_size;
    const std::string_view mode = window.ReadAttributes(attributes);
    const size_t rank = input_size.size();
    const Dims extra = Read(attributes, "output_padding", rank, 0);
    Shape wanted = attributes.Ints("output_shape");
    if (wanted.size() == rank + 2) wanted = wanted.last(rank);
    Require(wanted.empty() || wanted.size() == rank, "output_shape ", wanted,
            " does not fit the spatial axes ", input_size);
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t size = input_size[axis];
      if (!IsKnown(size) || !IsKnown(kernel_size[axis])) continue;
      Require(size >= 1 && size <= INT32_MAX / window.strides[axis], "the spatial axes ",
              input_size, " are empty or would grow too long");
      const int64_t full = (size - 1) * window.strides[axis] + window.extent(axis);
      int64_t& result = window.output[axis];
      result = !wanted.empty() ? wanted[axis]
               : mode.starts_with("SAME")
                   ? size * window.strides[axis]
                   : full + extra[axis] - window.before[axis] - window.after[axis];
      Require(result >= 0, "the pads or output_shape leave axis ", axis + 2, " a negative size");
      if (!wanted.empty() || mode.starts_with("SAME")) {
        window.Pad(axis, full + extra[axis] - result, mode);
      }
      window.after[axis] = full - window.before[axis] - result;
    }
    return window;
  }

  // How many input positions one window spans.
  int64_t extent(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  Dims input;
  Dims kernel;
  Dims strides;
  Dims dilations;
  Dims before;
  Dims after;
  Dims output;

 private:
  Window() = default;

  // Returns auto_pad.
  std::string_view ReadAttributes(const Attributes& attributes) {
    const size_t rank = input.size();
    Require(kernel.size() == rank, "the kernel ", kernel, " does not fit the spatial axes ", input);
    for (const int64_t size : kernel) {
      Require(!IsKnown(size) || (size >= 1 && size <= INT32_MAX), "the kernel ", kernel,
              " is invalid");
    }
    strides = Read(attributes, "strides", rank, 1);
    dilations = Read(attributes, "dilations", rank, 1);
    const Dims pads = Read(attributes, "pads", 2 * rank, 0);
    before = Shape(pads).first(rank);
    after = Shape(pads).last(rank);
    output = Dims::Filled(rank, kUnknown);
    const std::string_view mode = attributes.String("auto_pad", "NOTSET");
    Require(mode == "SAME_UPPER" || mode == "SAME_LOWER" || mode == "VALID" || mode == "NOTSET" ||
                mode.empty(),
            "unknown auto_pad ", mode);
    if (mode == "VALID") before = after = Dims::Filled(rank, 0);
    return mode;
  }

  static Dims Read(const Attributes& attributes, std::string_view name, size_t size,
                   int64_t least) {
    const Shape values = attributes.Ints(name);
    if (values.empty()) return Dims::Filled(size, least);
    Require(values.size() == size, "expected ", size, " ", name, ", but found ", values);
    for (const int64_t value : values) {
      Require(value >= least && value <= INT32_MAX, "the ", name, " ", values, " are out of range");
    }
    return values;
  }

  void Pad(size_t axis, int64_t total, std::string_view mode) {
    total = std::max<int64_t>(total, 0);
    before[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    after[axis] = total - before[axis];
  }

  int64_t Positions(size_t axis, bool round_up) const {
    const int64_t stride = strides[axis];
    const int64_t slack = input[axis] + before[axis] + after[axis] - extent(axis);
    const int64_t reach = round_up ? slack + stride - 1 : slack;
    Require(reach >= 0, "the kernel ", kernel, " is larger than the padded input ", input);
    const int64_t last = reach / stride;
    // Rounding up adds no window that would start in the padding at the end.
    return round_up && last * stride >= input[axis] + before[axis] ? last : last + 1;
  }
};

}  // namespace tenon

#endif  // TENON_GEOMETRY_HPP_
