// The start of every program. The generated part that follows it defines these for the kernel:
//
//   OPERANDS          the first parameters: the inputs, the epilogue's operands and the output
//   LOAD0(i), ...     element i of each input, converted from its storage type
//   Value             the type that the kernel computes
//   STORE(i, value)   applies the epilogue to element i, and writes the result
//
// The sizes of tensors are always parameters, so a new shape needs no new program.

#define MAX_AXES 8

// Maps the row-major position of an element to its offset in a buffer; see program/launcher.h. The
// arrays start with the innermost axis. The outermost axis needs only a stride.
typedef struct {
  int start;
  int outer_stride;
  int inner_axes;
  int sizes[MAX_AXES - 1];
  int strides[MAX_AXES - 1];
} Walk;

int locate(const Walk walk, int position) {
  int offset = walk.start;
#pragma unroll
  for (int axis = 0; axis < MAX_AXES - 1; ++axis) {
    if (axis >= walk.inner_axes) break;
    const int rest = (uint)position / (uint)walk.sizes[axis];
    offset += (position - rest * walk.sizes[axis]) * walk.strides[axis];
    position = rest;
  }
  return offset + position * walk.outer_stride;
}

// Rounds to float16. Loading and storing halves is core OpenCL; only arithmetic needs an extension.
float round_to_half(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (private half*)&bits);
  return vload_half(0, (const private half*)&bits);
}

// Saturates a float32 value that will be stored as float16. Attention masks such as -3e38 rely on
// staying finite.
float within_half(float x) { return fabs(x) > 65504.0f && isfinite(x) ? copysign(65504.0f, x) : x; }

// Correctly rounded division and square root. OpenCL allows an error of 2.5 units in the last place
// for a quotient, and 3 for a root, so floor(41.0f / 41.0f) may be 0. If the device has no option
// to round correctly, one step of Newton's method on the exact remainder corrects the result.
float quotient(float dividend, float divisor) {
  const float rough = dividend / divisor;
#ifdef DIVIDES_EXACTLY
  return rough;
#else
  const float step = fma(-rough, divisor, dividend) / divisor;
  return isfinite(step) && step != 0 ? rough + step : rough;
#endif
}

float square_root(float x) {
  const float rough = sqrt(x);
#ifdef DIVIDES_EXACTLY
  return rough;
#else
  const float step = fma(-rough, rough, x) / (2 * rough);
  return isfinite(step) ? rough + step : rough;
#endif
}
