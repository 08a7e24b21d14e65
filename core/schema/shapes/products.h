// The results of matrix products, for the operators that have their operands elsewhere.

#pragma once

#include "core/schema/shape_rule.h"

namespace tenon::core {

// The left operand is input 0.
Dims MatMulResult(const ShapeContext& context, size_t right);
Dims GemmResult(const ShapeContext& context, size_t right, size_t addend);

}  // namespace tenon::core
