// Translates the operators that slide a window over an image: Conv, ConvTranspose, MaxPool and
// AveragePool. A convolution is a matrix product of the weights and the image for each group,
// unless the groups are so small that depthwise.cl is faster.

#include <algorithm>
#include <string>
#include <tenon/geometry.hpp>

#include "providers/opencl/device/api.h"
#include "providers/opencl/kernels.h"
#include "providers/opencl/program/templates.h"

namespace tenon::opencl {
namespace {

// Mirrors the struct Window in window.cl.
struct DeviceWindow {
  explicit DeviceWindow(const Window& window);

  cl_int4 input;
  cl_int4 output;
  cl_int4 taps;
  cl_int4 strides;
  cl_int4 dilations;
  cl_int4 before;
  cl_int4 after;
};

// The macro definitions that window.cl needs. A known kernel size is compiled in, which makes
// divisions by it cheap. Declines a node that does not have one to three spatial axes.
std::string WindowDefines(const NodeView& node, Shape kernel, bool transposed);

cl_int4 FastestFirst(Shape values, cl_int missing) {
  cl_int4 vector = {{missing, missing, missing, missing}};
  std::transform(values.rbegin(), values.rend(), std::begin(vector.s), ToInt32);
  return vector;
}

DeviceWindow::DeviceWindow(const Window& window)
    : input(FastestFirst(window.input, 1)),
      output(FastestFirst(window.output, 1)),
      taps(FastestFirst(window.kernel, 1)),
      strides(FastestFirst(window.strides, 1)),
      dilations(FastestFirst(window.dilations, 1)),
      before(FastestFirst(window.before, 0)),
      after(FastestFirst(window.after, 0)) {
  // These calls only check that the kernel's index arithmetic fits in 32 bits.
  ToInt32(ElementCount(window.kernel));
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    ToInt32(window.input[axis] + window.before[axis] + window.after[axis] + window.extent(axis));
  }
}

std::string WindowDefines(const NodeView& node, Shape kernel, bool transposed) {
  const size_t rank = node.input(0).rank();
  if (rank < 3 || rank > 5) Decline("the image must be known to have one to three spatial axes");
  const std::string direction = Define("TRANSPOSED", transposed);
  if (kernel.size() != rank - 2 || !std::ranges::all_of(kernel, IsKnown)) {
    return direction + Define("KERNEL", "window.taps");
  }
  const cl_int4 taps = FastestFirst(kernel, 1);
  return direction +
         Define("KERNEL", "((int4)(", taps.s[0], ", ", taps.s[1], ", ", taps.s[2], ", 1))");
}

// A group with fewer output channels than this would leave most of a GEMM tile empty.
constexpr int64_t kMinRows = 4;

bool IsTransposed(const NodeView& node) { return node.op() == "ConvTranspose"; }
int64_t GroupsOf(const NodeView& node) { return node.attributes().Int("group"); }

struct Convolution {
  explicit Convolution(const NodeView& node)
      : image(node),
        groups(GroupsOf(node)),
        inputs(image.channels / groups),
        outputs(node.output(0).shape()[1] / groups),
        window(WindowOf(node, image)) {}

  static Window WindowOf(const NodeView& node, const Image& image) {
    const Shape kernel = node.input(1).shape().subspan(2);
    return IsTransposed(node) ? Window::Transposed(node.attributes(), image.space, kernel)
                              : Window(node.attributes(), image.space, kernel);
  }

  Product AsProduct() const {
    const int64_t depth = inputs * ElementCount(window.kernel);
    const int64_t pixels = ElementCount(window.output);
    return {.rows = ToInt32(outputs),
            .columns = ToInt32(pixels),
            .depth = ToInt32(depth),
            .a = {Dims{image.batch, groups}, Dims{0, outputs * depth}},
            .b = {Dims{image.batch * groups}, Dims{inputs * ElementCount(image.space)}},
            .d = {Dims{image.batch, groups * outputs, pixels}, Dims{0, 1, 0}}};
  }

  Image image;
  int64_t groups;
  // The numbers of input and output channels in one group.
  int64_t inputs;
  int64_t outputs;
  Window window;
};

void Depthwise(const Launcher& node) {
  const Convolution conv(node);
  node.LaunchItems(0, node.output(0).count(), DeviceWindow(conv.window), ToInt32(conv.groups),
                   ToInt32(conv.inputs), ToInt32(conv.outputs));
}

void Pointwise(const Launcher& node) {
  const Convolution conv(node);
  LaunchProduct(node, conv.image.batch * conv.groups, conv.AsProduct());
}

void Windowed(const Launcher& node) {
  const Convolution conv(node);
  LaunchProduct(node, conv.image.batch * conv.groups, conv.AsProduct(), DeviceWindow(conv.window));
}

// Whether this is a 1x1 convolution whose image can be the product's right operand, without im2col.
bool IsPointwise(const NodeView& node, Shape kernel) {
  const auto all_are = [](Shape values, int64_t wanted) {
    return std::ranges::count(values, wanted) == std::ssize(values);
  };
  return !IsTransposed(node) && all_are(kernel, 1) &&
         all_are(node.attributes().Ints("strides"), 1) &&
         all_are(node.attributes().Ints("pads"), 0);
}

void Pool(const Launcher& node) {
  const Window window(node.attributes(), Image(node).space);
  node.LaunchItems(0, node.output(0).count(), DeviceWindow(window),
                   cl_int{node.attributes().Flag("count_include_pad")});
}

}  // namespace

Translation TranslateConv(const NodeView& node, const Tiles& tiles) {
  const Shape weights = node.input(1).shape();
  if (weights.size() < 3 || GroupsOf(node) < 1) {
    Decline("the weights' rank or groups are not known");
  }
  const Shape kernel = weights.subspan(2);
  const std::string window = WindowDefines(node, kernel, IsTransposed(node));
  const int64_t filters = weights[IsTransposed(node) ? 1 : 0];
  if (IsKnown(filters) && filters / (IsTransposed(node) ? 1 : GroupsOf(node)) < kMinRows) {
    return Produce({{{{"window", "depthwise"}, window, {0, 1, 2}, tiles.group_size}}, Depthwise});
  }
  if (IsPointwise(node, kernel)) return Produce({ProductTemplates(tiles, {{1, 0, 2}}), Pointwise});
  return Produce({ProductTemplates(tiles, {.inputs = {1, 0, 2}, .window = window}), Windowed});
}

Translation TranslatePool(const NodeView& node, const Tiles& tiles) {
  const std::string defines =
      WindowDefines(node, node.attributes().Ints("kernel_shape"), /*transposed=*/false) +
      Define("MAXIMUM", node.op() == "MaxPool");
  return Produce({{{{"window", "pool"}, defines, {0}, tiles.group_size}}, Pool});
}

}  // namespace tenon::opencl
