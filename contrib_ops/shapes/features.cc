// Shape rules of the operators that scikit-learn's vectorizers and hashers are converted to.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {

// The kernel finds how many tokens the longest text has. An input without texts gains no axis,
// which is known only in the run if its sizes are free.
void TokenizerShape(ShapeContext& context) {
  Dims tokens = context.shape(0);
  Require(tokens.size() == 1 || tokens.size() == 2, "expected a row or rows, but found shape ",
          tokens);
  if (std::ranges::count(tokens, 0) == 0) {
    tokens.push_back(kUnknown);
  } else {
    tokens.back() = 0;
  }
  context.SetShape(0, tokens);
}

// tenon.Murmur is com.microsoft.MurmurHash3 with a result that is always unsigned.
void MurmurShape(ShapeContext& context) { context.SetShape(0, context.shape(0)); }

}  // namespace tenon::core
