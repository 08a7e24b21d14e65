// com.microsoft.Inverse, of each matrix in a stack.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void InverseShape(ShapeContext& context) {
  const Shape matrices = context.shape(0);
  Require(matrices.size() >= 2 && MayEqual(matrices[matrices.size() - 2], matrices.back()),
          "only square matrices have an inverse, but the input has shape ", matrices);
  context.SetShape(0, matrices);
}

}  // namespace tenon::core
