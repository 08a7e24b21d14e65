// MaxPool and AveragePool.

#include <algorithm>
#include <cmath>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/primitives/windows.h"

namespace tenon::onednn {
namespace {

bool CountsPadding(const NodeView& node) {
  const Attributes attributes = node.attributes();
  return node.op() == "AveragePool" && attributes.Flag("count_include_pad") &&
         (attributes.String("auto_pad", "").starts_with("SAME") ||
          std::ranges::any_of(attributes.Ints("pads"), [](int64_t pad) { return pad != 0; }));
}

}  // namespace

Result TranslatePool(Node& node) {
  const Tensor x = ImageOf(node, kUnknown, node.attributes().Ints("kernel_shape"));
  const Dims shape = x.shape();
  const Image image(shape, false);
  const Window window(node.attributes(), image.space);
  const bool is_max = node.op() == "MaxPool";
  if (x.count() == 0) {
    const float average = CountsPadding(node) ? 0 : NAN;
    return node.builder().Fill(image.With(image.channels, window.output), x.type(),
                               is_max ? -INFINITY : average);
  }
  const algorithm average = CountsPadding(node) ? algorithm::pooling_avg_include_padding
                                                : algorithm::pooling_avg_exclude_padding;
  return Pooling(is_max ? algorithm::pooling_max : average, x, window);
}

void CheckPool(PrepareContext& context) {
  CheckOperands(context);
  const Window window(context.attributes(), Image(context).space);
  const bool is_sized = std::ranges::all_of(window.output, IsKnown);
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    if (std::max(window.before[axis], window.after[axis]) >= window.extent(axis)) {
      Decline("a window could lie wholly in the padding");
    }
    if (CountsPadding(context) && context.attributes().Flag("ceil_mode") &&
        (!is_sized || Overhang(window)[axis] > window.after[axis])) {
      Decline("oneDNN would count what ceil_mode adds as padding");
    }
  }
  Try(context);
}

}  // namespace tenon::onednn
