// Shape rules of the quantized operators of com.microsoft.

#include <algorithm>
#include <bit>

#include "core/schema/shape_rule.h"
#include "core/schema/shapes/products.h"

namespace tenon::core {

void MatMulIntegerToFloatShape(ShapeContext& context) {
  context.SetShape(0, MatMulResult(context, 1));
}

void QGemmShape(ShapeContext& context) {
  Require(!context.input(7) == !context.input(8), "y_scale and y_zero_point go together");
  context.SetShape(0, GemmResult(context, 3, 6));
}

void QLinearBinaryShape(ShapeContext& context) {
  for (const size_t index : {1, 2, 4, 5, 6, 7}) RequireOneValue(context, index);
  context.SetShape(0, Broadcast(context.shape(0), context.shape(3)));
}

// The kernel checks the weights, which it reads before any shape is known.
void MatMulNBitsShape(ShapeContext& context) {
  Dims output = context.shape(0);
  const int64_t depth = context.attributes().Int("K");
  Require(!output.empty() && MayEqual(output.back(), depth), "an input of shape ", output,
          " does not have K = ", depth, " columns");
  output.back() = context.attributes().Int("N");
  RequireShape(context, 5, Dims{output.back()});
  context.SetShape(0, output);
}

// The weights are a matrix of N rows and K columns, two to a byte.
void MatMulBnb4Shape(ShapeContext& context) {
  const Attributes attributes = context.attributes();
  const Dims stored = {attributes.Int("N"), attributes.Int("K")};
  const int64_t block = attributes.Int("block_size");
  Require(std::ranges::min(stored) > 0 && std::ranges::max(stored) < 1 << 30, "N and K are ",
          stored, ", not between 0 and 2^30");
  Require(block >= 2 && block < 1 << 30 && std::has_single_bit(static_cast<uint64_t>(block)),
          "block_size is ", block, ", not a power of 2");
  for (const size_t index : {1, 2}) {
    const int64_t count = CeilDiv(Product(stored), index == 1 ? 2 : block);
    Require(MayEqual(Product(context.shape(index)), count), "input ", index, " should have ", count,
            " elements, but has shape ", context.shape(index));
  }
  const size_t depth = attributes.Flag("transB") ? 1 : 0;
  Dims output = context.shape(0);
  Require(!output.empty() && MayEqual(output.back(), stored[depth]), "an input of shape ", output,
          " does not have ", stored[depth], " columns");
  output.back() = stored[1 - depth];
  context.SetShape(0, output);
}

// uint8 data may have several elements in a byte, along the last axis. A block size of 0 stands for
// the whole axis.
void GatherBlockQuantizedShape(ShapeContext& context) {
  const Attributes attributes = context.attributes();
  Dims data = context.shape(0);
  const size_t axis = ResolveAxis(attributes.Int("gather_axis"), data.size());
  const size_t blocked = ResolveAxis(attributes.Int("quantize_axis"), data.size());
  const int64_t block = attributes.Int("block_size");
  Require(block >= 0 && block <= kMaxElements, "the block size ", block, " is invalid");
  const int64_t in_a_byte =
      context.input(0).type() == kUint8 ? Quotient(8, attributes.Int("bits")) : 1;
  data.back() = Product(Dims{data.back(), in_a_byte});
  // Off the blocked axis, one scale may serve a whole axis.
  RequireRank(context, 2, data.size());
  Dims scales = data;
  for (size_t i = 0; i < scales.size(); ++i) {
    if (!context.input(3) && MayEqual(context.shape(2)[i], 1)) scales[i] = context.shape(2)[i];
  }
  scales[blocked] = block == 0               ? 1
                    : IsKnown(data[blocked]) ? CeilDiv(data[blocked], block)
                                             : kUnknown;
  RequireShape(context, 2, scales);
  if (IsKnown(scales.back())) scales.back() = CeilDiv(scales.back(), in_a_byte);
  RequireShape(context, 3, scales);
  Dims output = Shape(data).first(axis);
  output.append(context.shape(1));
  output.append(Shape(data).subspan(axis + 1));
  context.SetShape(0, output);
}

}  // namespace tenon::core
