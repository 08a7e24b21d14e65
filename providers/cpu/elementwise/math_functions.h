// The transcendental functions, as row functions of float32 and float64. An argument beyond the
// range of the vector code goes to the C library. docs/operators.md states the errors.

#pragma once

#include <cstdint>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

// clang-format off
#define TENON_MATH_FUNCTIONS(X)                                                              \
  X(Acos) X(Acosh) X(Asin) X(Asinh) X(Atan) X(Atanh) X(Cos) X(Cosh) X(Elu) X(Exp) X(Expm1)   \
  X(Log) X(Log1p) X(Mish) X(Sigmoid) X(Sin) X(Sinh) X(Softplus) X(Tan) X(Tanh)
// clang-format on

// Each takes one contiguous operand. Elu takes three repeated ones after it, and computes
// x > 0 ? a * x : b * expm1(c * x).
enum class Math : uint8_t {
#define TENON_ENUMERATE(name) k##name,
  TENON_MATH_FUNCTIONS(TENON_ENUMERATE)
#undef TENON_ENUMERATE
};

template <Math kFunction, class T>
RowFunction MathFunction(Isa isa);

// Pow of float32. Each of its two operands is contiguous or repeated.
RowFunction FloatPower(Isa isa);

// Applies a function to `count` elements on the calling thread. `output` may be `input`.
template <Math kFunction, class T>
void ApplyMath(Isa isa, const T* input, T* output, int64_t count) {
  MathFunction<kFunction, T>(isa)({count, {output, const_cast<T*>(input)}, {1, 1}});
}

}  // namespace tenon::cpu
