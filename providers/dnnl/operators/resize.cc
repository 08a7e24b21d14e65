// Translates Resize. oneDNN has only one formula for the positions of its samples, half_pixel. A
// node is accepted only if its own coordinate mode gives the same positions.

#include <algorithm>
#include <cmath>
#include <tenon/resampling.hpp>

#include "providers/dnnl/host/elements.h"
#include "providers/dnnl/kernels.h"

namespace tenon::onednn {
namespace {

using Filter = Resampling::Filter;

// The longest output axis. A longer one takes too long to compare, and oneDNN's float32 arithmetic
// cannot tell its positions apart.
constexpr int64_t kMaxLength = 1 << 20;

bool SamplesSamePositions(const Resampling& resampling, size_t axis) {
  const auto from = static_cast<float>(resampling.input[axis]);
  const auto to = static_cast<float>(resampling.output[axis]);
  if (resampling.output[axis] > kMaxLength) return false;
  for (int64_t index = 0; index < resampling.output[axis]; ++index) {
    const float position = (static_cast<float>(index) + 0.5F) * from / to - 0.5F;
    if (resampling.filter == Filter::kNearest) {
      if (std::lround(position) != resampling.Nearest(axis, index)) return false;
      continue;
    }
    const double exact = (static_cast<double>(index) + 0.5) * from / to - 0.5;
    const auto inside = [&](double x) { return std::clamp<double>(x, 0, from - 1); };
    if (std::abs(inside(exact) - inside(resampling.Position(axis, index))) > 1e-6) return false;
  }
  return true;
}

TensorView ScalesOf(const NodeView& node) {
  const TensorView scales = node.input(node.opset() < 11 ? 1 : 2);
  return scales && std::ranges::count(scales.shape(), 0) == 0 ? scales : TensorView();
}

// Whether comparing the positions at one input size settles the matter for all sizes. An integer
// scale repeats the same pattern at any size, and linear half_pixel with given output sizes is
// oneDNN's own formula.
bool AgreesAtAnySize(const NodeView& node) {
  if (const TensorView scales = ScalesOf(node)) {
    return std::ranges::all_of(scales.As<const float>(),
                               [](float scale) { return scale == std::floor(scale); }) &&
           node.attributes().String("coordinate_transformation_mode") != "align_corners";
  }
  const Attributes attributes = node.attributes();
  return attributes.String("mode") == "linear" &&
         attributes.String("coordinate_transformation_mode") == "half_pixel" &&
         attributes.String("keep_aspect_ratio_policy") == "stretch";
}

// Interpolates linearly along one axis, for data that may not be finite. oneDNN multiplies a
// neighbour even by a weight of zero, which would spread an infinity or a NaN.
Tensor InterpolateOnHost(Builder& builder, const Tensor& x, const Resampling& resampling,
                         size_t axis) {
  Dims shape = x.shape();
  const int64_t from = shape[axis];
  const int64_t to = shape[axis] = resampling.output[axis];
  const int64_t inner = ElementCount(Shape(shape).subspan(axis + 1));
  const Tensor y = Builder::Temporary(Plain(shape, DataType::f32));
  builder.AddHostStep({x, y}, [=, lines = y.count() / inner](const HostCall& call) {
    ForEachBlock(call.context, lines, inner, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const double position =
            std::clamp(resampling.Position(axis, line % to), 0.0, static_cast<double>(from - 1));
        const auto index = static_cast<int64_t>(position);
        const double share = position - static_cast<double>(index);
        const float* first = &call.Floats(0)[(line / to * from + index) * inner];
        for (int64_t i = 0; i < inner; ++i) {
          call.Floats(1)[line * inner + i] = static_cast<float>(
              share == 0 ? first[i] : (1 - share) * first[i] + share * first[inner + i]);
        }
      }
    });
  });
  return y;
}

}  // namespace

Result TranslateResize(Node& node) {
  Builder& builder = node.builder();
  const Tensor x = node.Input(0);
  const Dims shape = x.shape();
  const Dims output =
      ScalesOf(node) ? Resampling(node, shape).output : GuessShape(node.output(0).shape(), shape);
  // For an image of one pixel, oneDNN 3.13 misjudges the layout and mixes up the channels.
  if (x.count() == shape[0] * shape[1]) return builder.Expand(x, output);
  const bool is_nearest = node.attributes().String("mode") == "nearest";
  if (!is_nearest && !builder.AssumeSafe(x)) {
    const Resampling resampling(node, shape);
    Tensor y = builder.MakePlain(x, DataType::f32);
    for (size_t axis = 2; axis < shape.size(); ++axis) {
      y = InterpolateOnHost(builder, y, resampling, axis);
    }
    return builder.MakePlain(y, x.type());
  }
  const algorithm kind = is_nearest ? algorithm::resampling_nearest : algorithm::resampling_linear;
  return Operation{output, x.type(), {{DNNL_ARG_SRC, x}}, [kind](Request& request) {
                     return dnnl::resampling_forward::primitive_desc(
                         request.engine, kInference, kind, request[0], request.result,
                         request.attributes);
                   }};
}

void CheckResize(PrepareContext& context) {
  CheckOperands(context);
  const Shape input = context.input(0).shape();
  const Shape output = context.output(0).shape();
  const Attributes attributes = context.attributes();
  if (attributes.String("mode") == "cubic" || attributes.Flag("antialias") ||
      attributes.String("coordinate_transformation_mode") == "tf_crop_and_resize") {
    Decline("oneDNN has no cubic filter, antialiasing or cropping");
  }
  const TensorView scales = ScalesOf(context);
  if ((scales && !scales.is_constant()) || input.size() < 3 || input.size() > 5 ||
      !SameShape(input.first(2), output.first(2))) {
    Decline("oneDNN resizes only the spatial axes of an image, which must be known to be all");
  }
  const bool is_sized = (scales || context.IsConstant(3)) &&
                        std::ranges::all_of(input.subspan(2), IsKnown) &&
                        std::ranges::all_of(output.subspan(2), IsKnown);
  if (!is_sized && !AgreesAtAnySize(context)) {
    Decline("at some sizes, oneDNN would sample other positions");
  }
  if (is_sized || scales) {
    const Resampling resampling(context, GuessShape(input));
    for (size_t axis = 2; axis < input.size(); ++axis) {
      if (!SamplesSamePositions(resampling, axis)) Decline("oneDNN would sample other positions");
    }
  }
  CheckSpeed(context);
}

}  // namespace tenon::onednn
