// Shape rules of the operators on text.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {

void StringNormalizerShape(ShapeContext& context) {
  const bool is_row = context.input(0).rank() == 2;
  const Dims shape = is_row ? Dims{1, kUnknown} : Dims{kUnknown};
  RequireShape(context, 0, shape);
  context.SetShape(0, shape);
}

void StringSplitShape(ShapeContext& context) {
  Dims pieces = context.shape(0);
  pieces.push_back(kUnknown);
  context.SetShape(0, pieces);
  context.SetShape(1, context.shape(0));
}

void TfIdfShape(ShapeContext& context) {
  Dims output = context.shape(0);
  Require(output.size() == 1 || output.size() == 2, "expected a row or rows, but found shape ",
          output);
  const Shape columns = context.attributes().Ints("ngram_indexes");
  Require(!columns.empty() && std::ranges::min(columns) >= 0,
          "ngram_indexes is empty or has a negative one");
  output.back() = Sum(std::ranges::max(columns), 1);
  context.SetShape(0, output);
}

}  // namespace tenon::core
