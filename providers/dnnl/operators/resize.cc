// Resize. oneDNN has one way to place its samples, which some of ONNX's agree with at some sizes.

#include <algorithm>
#include <cmath>
#include <tenon/resampling.hpp>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/trial.h"

namespace tenon::onednn {
namespace {

using Filter = Resampling::Filter;

// Longer axes take too long to compare, and oneDNN's float32 cannot tell their positions apart.
constexpr int64_t kLongest = 1 << 20;

bool SamplesAlike(const Resampling& resampling, size_t axis) {
  const auto from = static_cast<float>(resampling.input[axis]);
  const auto to = static_cast<float>(resampling.output[axis]);
  if (resampling.output[axis] > kLongest) return false;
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

// Whether one size of the input speaks for all: a whole factor repeats the same pattern, and
// half_pixel between given sizes is oneDNN's own formula.
bool IsAlikeAtAnySize(const NodeView& node) {
  if (const TensorView scales = ScalesOf(node)) {
    return std::ranges::all_of(scales.As<const float>(),
                               [](float scale) { return scale == std::floor(scale); }) &&
           node.attributes().String("coordinate_transformation_mode", "") != "align_corners";
  }
  const Attributes attributes = node.attributes();
  return attributes.String("mode", "") == "linear" &&
         attributes.String("coordinate_transformation_mode", "half_pixel") == "half_pixel" &&
         attributes.String("keep_aspect_ratio_policy", "stretch") == "stretch";
}

}  // namespace

Result TranslateResize(Node& node) {
  const Tensor x = node.Input(0);
  const Dims shape = x.shape();
  const Dims output =
      ScalesOf(node) ? Resampling(node, shape).output : Guess(node.output(0).shape(), shape);
  // oneDNN 3.13 cannot tell where the channels of one pixel are, and mixes them up.
  if (x.count() == shape[0] * shape[1]) return node.builder().Expand(x, output);
  const algorithm kind = node.attributes().String("mode", "nearest") == "nearest"
                             ? algorithm::resampling_nearest
                             : algorithm::resampling_linear;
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
  if (attributes.String("mode", "") == "cubic" || attributes.Flag("antialias") ||
      attributes.String("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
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
  if (!is_sized && !IsAlikeAtAnySize(context)) {
    Decline("at some sizes, oneDNN would sample other positions");
  }
  if (is_sized || scales) {
    const Resampling resampling(context, Guess(input));
    for (size_t axis = 2; axis < input.size(); ++axis) {
      if (!SamplesAlike(resampling, axis)) Decline("oneDNN would sample other positions");
    }
  }
  Try(context);
}

}  // namespace tenon::onednn
