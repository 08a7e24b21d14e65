// The elementwise operators, as macros with their ONNX names. Attributes follow the operands. The
// generated code passes variables as operands, so the macros may repeat them and need no
// parentheses around them. A NaN propagates wherever ONNX requires it.

// Some drivers compute tanh from exponentials, which overflow and give NaN. Beyond 10, tanh rounds
// to 1.
float clamped_tanh(float x) { return fabs(x) > 10.0f ? copysign(1.0f, x) : tanh(x); }

// Uses only exp(-|x|), which cannot overflow, so that subnormal results are preserved.
float sigmoid(float x) {
  const float small = exp(-fabs(x));
  return quotient(x < 0 ? small : 1, 1 + small);
}

#define Add(a, b) (a + b)
#define Sub(a, b) (a - b)
#define Mul(a, b) (a * b)
#define Div(a, b) quotient(a, b)
#define Max(a, b) (a > b || a != a ? a : b)
#define Min(a, b) (a < b || a != a ? a : b)
#define Pow(a, b) (b == 2 ? a * a : pow(a, (float)b))
#define PRelu(x, slope) (x < 0 ? x * slope : x)

#define Equal(a, b) (a == b)
#define Greater(a, b) (a > b)
#define GreaterOrEqual(a, b) (a >= b)
#define Less(a, b) (a < b)
#define LessOrEqual(a, b) (a <= b)
#define And(a, b) (a & b)
#define Or(a, b) (a | b)
#define Xor(a, b) (a ^ b)
#define Not(x) (!x)
#define Where(condition, a, b) (condition ? a : b)
#define IsNaN(x) isnan(x)

#define Abs(x) fabs(x)
#define IntegerAbs(x) abs(x)
#define Neg(x) (-x)
#define Ceil(x) ceil(x)
#define Floor(x) floor(x)
#define Round(x) rint(x)
#define Reciprocal(x) quotient(1, x)
#define Sqrt(x) square_root(x)
#define Exp(x) exp(x)
#define Log(x) log(x)
#define Erf(x) erf(x)
#define Cos(x) cos(x)
#define Sin(x) sin(x)
#define Tanh(x) clamped_tanh(x)

#define AtLeast(x, low) (x < low ? low : x)
#define AtMost(x, high) (x > high ? high : x)
#define Relu(x) AtLeast(x, 0)
#define LeakyRelu(x, alpha) PRelu(x, alpha)
#define Elu(x, alpha) (x < 0 ? alpha * expm1(x) : x)
#define Selu(x, alpha, gamma) (gamma * Elu(x, alpha))
#define Sigmoid(x) sigmoid(x)
#define Swish(x, alpha) quotient(x, 1.0f + exp(-alpha * x))
#define Softplus(x) (Relu(x) + log1p(exp(-fabs(x))))
#define Mish(x) (x * Tanh(Softplus(x)))
#define HardSigmoid(x, alpha, beta) AtMost(AtLeast((alpha * x + beta), 0.0f), 1.0f)
#define HardSwish(x) (x * HardSigmoid(x, (1.0f / 6), 0.5f))
#define Gelu(x) (0.5f * x * erfc(-x * M_SQRT1_2_F))
#define TanhGelu(x) Swish(x, (1.5957691f + 0.071354816f * x * x))

#define BatchNormalization(x, scale, bias, mean, variance, epsilon) \
  ((x - mean) * quotient(scale, square_root(variance + epsilon)) + bias)
