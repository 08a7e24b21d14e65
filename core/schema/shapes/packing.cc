// Shape rules of the operators on packed codes and packed blocks of weights.

#include "tenon/packing.hpp"

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// How many words of this type hold a line of codes.
int64_t WordsFor(const ShapeContext& context, int64_t codes, ElementType word) {
  Require(word == kUint8 || word == kUint32, "packed words are uint8 or uint32, not ", word);
  const CodePacking packing(context.attributes());
  if (!IsKnown(codes)) return kUnknown;
  const int64_t bits = Product(Dims{CeilDiv(codes, packing.group_size), packing.group_bits});
  return CeilDiv(bits, static_cast<int64_t>(Bits(word)));
}

}  // namespace

void PackShape(ShapeContext& context) {
  Dims shape = context.shape(0);
  int64_t& size = shape[ResolveAxis(context.attributes().Int("axis"), shape.size())];
  size = WordsFor(context, size, context.output(0).type());
  context.SetShape(0, shape);
}

void UnpackShape(ShapeContext& context) {
  Dims shape = context.shape(0);
  int64_t& size = shape[ResolveAxis(context.attributes().Int("axis"), shape.size())];
  const int64_t count = IntOperand(context, 1);
  Require(!context.Known(1) || (count >= 0 && count <= kMaxElements), "the count ", count,
          " is out of range");
  const int64_t words = WordsFor(context, count, context.input(0).type());
  Require(MayEqual(size, words), count, " codes take ", words, " words, but the axis has ", size);
  size = count;
  context.SetShape(0, shape);
}

void DequantizePackedShape(ShapeContext& context) {
  const PackedFormat& format = PackedFormat::Of(context.attributes());
  const Shape shape = context.attributes().Ints("shape");
  Require(!shape.empty() && std::ranges::min(shape) >= 0 && shape.back() % format.elements == 0,
          "the shape ", shape, " does not end in whole blocks of ", format.elements, " elements");
  context.SetShape(0, shape);
  RequireShape(context, 0, Dims{Product(Dims{Product(shape) / format.elements, format.bytes})});
}

}  // namespace tenon::core
