#include "providers/dnnl/plan/layout.h"

#include <algorithm>
#include <tenon/geometry.hpp>
#include <vector>

namespace tenon::onednn {

DataType DataTypeOf(ElementType type) {
  switch (type) {
    case kFloat32:
      return DataType::f32;
    case kFloat16:
      return DataType::f16;
    case kBfloat16:
      return DataType::bf16;
    case kInt8:
      return DataType::s8;
    case kBool:
    case kUint8:
      return DataType::u8;
    default:
      Fail(TENON_UNSUPPORTED, "no kernel for an operand of ", type);
  }
}

Layout Plain(Shape shape, DataType type) {
  const Dims dims = WithRank(shape, 1);
  return {ToVector(dims), type, ToVector(Strides(dims))};
}

Layout ChannelsLast(Shape shape, DataType type) {
  if (shape.size() < 3) return Plain(shape, type);
  Dims stored = shape;
  std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
  Dims strides = Strides(stored);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return {ToVector(shape), type, ToVector(strides)};
}

Layout Any(Shape shape, DataType type) {
  return {ToVector(WithRank(shape, 1)), type, dnnl::memory::format_tag::any};
}

bool IsPlain(const Layout& layout) {
  return layout == Plain(ShapeOf(layout), layout.get_data_type());
}

Layout Transposed(const Layout& layout, Shape order) {
  if (order.empty()) return layout;
  const Dims targets = Inverse(order);
  return layout.permute_axes(std::vector<int>(targets.begin(), targets.end()));
}

Dims Inverse(Shape order) {
  Dims inverse = order;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Dims WithRank(Shape shape, size_t rank) {
  Dims dims = Dims::Filled(std::max(rank, shape.size()) - shape.size(), 1);
  dims.append(shape);
  return dims;
}

}  // namespace tenon::onednn
