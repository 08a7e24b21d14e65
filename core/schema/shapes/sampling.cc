// Shape rules of operators that read images at given positions, or choose among boxes.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void AffineGridShape(ShapeContext& context) {
  const std::optional<Dims> size = context.ShapeOperand(1);
  if (!size) return;
  const Image image(*size, /*channels_last=*/false);
  const int64_t axes = std::ssize(image.space);
  RequireShape(context, 0, Dims{image.batch, axes, axes + 1});
  Dims output = {image.batch};
  output.append(image.space);
  output.push_back(axes);
  context.SetShape(0, output);
}

void GridSampleShape(ShapeContext& context) {
  const Image image(context);
  Dims grid = Dims::Filled(context.input(0).rank(), kUnknown);
  grid[0] = image.batch;
  grid.back() = std::ssize(image.space);
  RequireShape(context, 1, grid);
  context.SetShape(0, image.With(image.channels, context.shape(1).subspan(1, image.space.size())));
}

void RoiAlignShape(ShapeContext& context) {
  RequireRank(context, 0, 4);
  RequireShape(context, 1, Dims{kUnknown, 4});
  RequireShape(context, 2, context.shape(1).first(1));
  context.SetShape(
      0, Dims{context.shape(1)[0], context.shape(0)[1], context.attributes().Int("output_height"),
              context.attributes().Int("output_width")});
}

void MaxRoiPoolShape(ShapeContext& context) {
  RequireRank(context, 0, 4);
  RequireShape(context, 1, Dims{kUnknown, 5});
  const Shape size = context.attributes().Ints("pooled_shape");
  Require(size.size() == 2, "pooled_shape ", size, " is not a height and a width");
  context.SetShape(0, Dims{context.shape(1)[0], context.shape(0)[1], size[0], size[1]});
}

void NonMaxSuppressionShape(ShapeContext& context) {
  RequireShape(context, 0, Dims{kUnknown, kUnknown, 4});
  RequireShape(context, 1, Dims{context.shape(0)[0], kUnknown, context.shape(0)[1]});
  for (const size_t index : {2, 3, 4}) RequireOneValue(context, index);
  context.SetShape(0, Dims{kUnknown, 3});
}

}  // namespace tenon::core
