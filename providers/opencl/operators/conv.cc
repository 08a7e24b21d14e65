// Translates the operators that slide a window over an image: Conv, ConvTranspose, MaxPool and
// AveragePool. A convolution is a matrix product of the weights and the image for each group,
// unless the groups are so small that depthwise.cl is faster.

#include <algorithm>

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/product.h"
#include "providers/opencl/program/window.h"

namespace tenon::opencl {
namespace {

// A group with fewer output channels than this would leave most of a GEMM tile empty.
constexpr int64_t kMinRows = 4;

bool IsTransposed(const NodeView& node) { return node.op() == "ConvTranspose"; }
int64_t GroupsOf(const NodeView& node) { return node.attributes().Int("group", 1); }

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

}  // namespace tenon::opencl
