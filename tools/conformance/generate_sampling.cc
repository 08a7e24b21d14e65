// Generators for the operators that read images at given positions, choose among boxes, or analyze
// sampled signals.

#include <algorithm>

#include "tools/conformance/generators.h"

namespace tenon::conformance {
namespace {

// Appends the corners x1, y1, x2 and y2 of a box within an image, multiplied by `scale`.
void AppendBox(Draft& draft, Shape image, int64_t scale, std::vector<int64_t>& boxes) {
  const int64_t left = draft.Pick(0, image[3] - 1);
  const int64_t top = draft.Pick(0, image[2] - 1);
  for (const int64_t corner :
       {left, top, draft.Pick(left, image[3] - 1), draft.Pick(top, image[2] - 1)}) {
    boxes.push_back(corner * scale);
  }
}

}  // namespace

void GenerateAffineGrid(Draft& draft, std::string_view op) {
  const int64_t axes = draft.Pick(2, 3);
  Dims size = {draft.Pick(1, 3), draft.Pick(1, 3)};
  while (std::ssize(size) < 2 + axes) size.push_back(draft.Pick(2, 17));
  const std::string theta = draft.FedInput({size[0], axes, axes + 1}, {-2, 2}, draft.type());
  draft.MaybeSet(draft.Add(op, {theta, draft.Ints(size)}), "align_corners", draft.Pick(0, 1));
}

void GenerateGridSample(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(4, 4, Empty::kNever);
  Node& node =
      draft.Add(op, {x.name, draft.OtherOperand({x.shape[0], draft.Pick(1, 9), draft.Pick(1, 9), 2},
                                                {-1.25, 1.25}, kFloat32)});
  draft.MaybeSet(node, "padding_mode", std::string(draft.OneOf({"zeros", "border", "reflection"})));
  draft.MaybeSet(node, "align_corners", draft.Pick(0, 1));
}

// The numbers of bins are powers of two, so that rounding cannot move a bin's edge across a pixel.
void GenerateMaxRoiPool(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(4, 4, Empty::kNever);
  const int64_t count = draft.Pick(1, 5);
  const int64_t scale = draft.Pick(1, 2);
  std::vector<int64_t> regions;
  for (int64_t i = 0; i < count; ++i) {
    regions.push_back(draft.Pick(0, x.shape[0] - 1));
    AppendBox(draft, x.shape, scale, regions);
  }
  Node& node =
      draft.Add(op, {x.name, draft.OtherOperand(TensorOf({count, 5}, regions, draft.type()))});
  node.attributes["pooled_shape"] = Dims{draft.OneOf({1, 2, 4}), draft.OneOf({1, 2, 4})};
  if (scale == 2) node.attributes["spatial_scale"] = 0.5F;
}

void GenerateRoiAlign(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(4, 4, Empty::kNever);
  const int64_t count = draft.Pick(1, 5);
  std::vector<int64_t> regions;
  for (int64_t i = 0; i < count; ++i) AppendBox(draft, x.shape, 1, regions);
  Node& node =
      draft.Add(op, {x.name, draft.OtherOperand(TensorOf({count, 4}, regions, draft.type())),
                     draft.OtherOperand({count}, Below(x.shape[0]), kInt64)});
  draft.MaybeSet(node, "output_height", draft.Pick(1, 7));
  draft.MaybeSet(node, "output_width", draft.Pick(1, 7));
  draft.MaybeSet(node, "sampling_ratio", draft.Pick(0, 3));
  draft.MaybeSet(node, "spatial_scale", draft.OneOf({0.25F, 0.5F, 1.0F}));
  draft.MaybeSet(node, "mode", draft.OneOf({"avg", "avg", "max"}));
  if (draft.opset() < 16) return;
  draft.MaybeSet(node, "coordinate_transformation_mode",
                 draft.OneOf({"half_pixel", "output_half_pixel"}));
}

// No two scores are equal. The boxes are small whole numbers, so no overlap is close to a
// threshold.
void GenerateNonMaxSuppression(Draft& draft, std::string_view op) {
  const int64_t batch = draft.Pick(1, 2);
  const int64_t count = draft.Size();
  Node& node =
      draft.Add(op, {draft.FedInput({batch, count, 4}, {1, 8, true, true}, draft.type()),
                     draft.FedInput(draft.Ranks({batch, draft.Pick(1, 3), count}, draft.type())),
                     draft.Constant({1}, {1, static_cast<double>(count)}, kInt64),
                     draft.Scalar(draft.OneOf({0.1237, 0.3719, 0.6173}))});
  if (draft.OneIn(2)) node.inputs.push_back(draft.Scalar(0.1));
  draft.MaybeSet(node, "center_point_box", draft.Pick(0, 1));
}

void GenerateDft(Draft& draft, std::string_view op) {
  const bool is_real = draft.OneIn(2);
  Dims shape = {draft.Pick(1, 9), draft.Size()};
  if (draft.OneIn(2)) shape.push_back(draft.Pick(1, 9));
  const int64_t axis = draft.Pick(1, std::ssize(shape) - 1);
  shape.push_back(is_real ? 1 : 2);
  const auto length = static_cast<double>(draft.Size());
  Node& node = draft.Add(op, {draft.FedInput(shape, {}, draft.type()),
                              draft.OneIn(2) ? "" : draft.Scalar(length, kInt64)});
  const int64_t spelled = draft.SpellAxis(axis, std::ssize(shape));
  if (draft.opset() >= 20) {
    node.inputs.push_back(draft.Scalar(static_cast<double>(spelled), kInt64));
  } else {
    node.attributes["axis"] = spelled;
  }
  draft.MaybeSet(node, is_real && draft.OneIn(2) ? "onesided" : "inverse", draft.Pick(0, 1));
}

void GenerateStft(Draft& draft, std::string_view op) {
  const bool is_real = !draft.OneIn(3);
  const int64_t length = draft.Size();
  const Dims signal = {draft.Pick(1, 3), length + draft.Pick(0, 99), is_real ? 1 : 2};
  Node& node =
      draft.Add(op, {draft.FedInput(signal, {}, draft.type()), draft.Constant({}, {1, 17}, kInt64),
                     draft.OneIn(3) ? "" : draft.OtherOperand({length}, {0, 1}),
                     draft.Scalar(static_cast<double>(length), kInt64)});
  node.attributes["onesided"] = is_real ? draft.Pick(0, 1) : 0;
}

// The edges are inputs of the model, so that the optimizer cannot fold the node.
void GenerateMelWeightMatrix(Draft& draft, std::string_view op) {
  const ElementType index = draft.OneOf({kInt32, kInt64});
  Node& node = draft.Add(
      op, {draft.Constant({}, {1, 20}, index), draft.Scalar(draft.OneOf({16, 64, 400}), index),
           draft.Scalar(16'000, index), draft.FedInput({}, {0, 300}, kFloat32),
           draft.FedInput({}, {3'000, 7'000}, kFloat32)});
  node.attributes["output_datatype"] = int64_t{draft.type()};
}

}  // namespace tenon::conformance
