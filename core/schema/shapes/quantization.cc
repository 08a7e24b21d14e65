// Shape rules of the operators that quantize and dequantize.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void QuantizeShape(ShapeContext& context) {
  const Shape data = context.shape(0);
  const auto [scale, zero_point, axis, block_size] = Quantization::Of(context);
  context.SetShape(0, data);
  Require(block_size >= 0 && block_size <= kMaxElements, "the block size ", block_size,
          " is invalid");
  if (zero_point) {
    Require(MayEqual(zero_point.shape(), scale.shape()) ||
                (MayEqual(Product(zero_point.shape()), 1) && MayEqual(Product(scale.shape()), 1)),
            "the zero point has shape ", zero_point.shape(), ", but the scale has ", scale.shape());
  }
  if (MayEqual(Product(scale.shape()), 1) && (block_size == 0 || scale.rank() <= 1)) return;
  const size_t along = ResolveAxis(axis, data.size());
  Dims expected = {data[along]};
  if (block_size > 0) {
    expected = data;
    expected[along] = IsKnown(data[along]) ? CeilDiv(data[along], block_size) : kUnknown;
  }
  Require(MayEqual(scale.shape(), expected), "the scale should be one value or have shape ",
          expected, ", but has shape ", scale.shape());
}

void DynamicQuantizeShape(ShapeContext& context) {
  context.SetShape(0, context.shape(0));
  context.SetShape(1, {});
  context.SetShape(2, {});
}

}  // namespace tenon::core
