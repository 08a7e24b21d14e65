// Shape rules of operators that write at indices, and of GatherND, which reads at the same.

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// The indices without their last axis, and then the data's axes that those do not address.
std::optional<Dims> SelectedShape(const ShapeContext& context, int64_t batch) {
  const Shape data = context.shape(0);
  const Shape indices = context.shape(1);
  Require(batch >= 0 && batch < std::ssize(indices) && batch < std::ssize(data) &&
              MayEqual(data.first(batch), indices.first(batch)) &&
              (!IsKnown(indices.back()) || indices.back() <= std::ssize(data) - batch),
          "indices of shape ", indices, " do not fit data of shape ", data);
  if (!IsKnown(indices.back())) return std::nullopt;
  Dims selected = indices.first(indices.size() - 1);
  selected.append(data.subspan(batch + indices.back()));
  return selected;
}

}  // namespace

void GatherNDShape(ShapeContext& context) {
  if (const auto shape = SelectedShape(context, context.attributes().Int("batch_dims"))) {
    context.SetShape(0, *shape);
  }
}

void ScatterNDShape(ShapeContext& context) {
  if (const auto shape = SelectedShape(context, 0)) RequireShape(context, 2, *shape);
  context.SetShape(0, context.shape(0));
}

void ScatterElementsShape(ShapeContext& context) {
  RequireIndicesFit(context);
  RequireShape(context, 2, context.shape(1));
  context.SetShape(0, context.shape(0));
}

void TensorScatterShape(ShapeContext& context) {
  Dims update = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), update.size());
  Require(axis > 0, "the axis is that of the batch");
  update[axis] = kUnknown;
  RequireShape(context, 1, update);
  RequireShape(context, 2, Dims{update[0]});
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
