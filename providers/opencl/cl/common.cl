// What every program starts with. After this comes a generated part, which defines for one kernel:
//
//   OPERANDS          its first parameters: the inputs, the operands of its epilogue, and the output
//   LOAD0(i), ...     element i of each input, as a number whatever its storage
//   Value             the type that it computes
//   STORE(i, value)   applies the epilogue to element i, and writes the result
//
// Sizes are always parameters, so that new shapes compile nothing.

#define MOST_AXES 8

// Where a tensor has the element for each position in a row-major walk. The fastest axis is first,
// and the slowest has no size.
typedef struct {
  int start;
  int outer_stride;
  int inner_axes;
  int sizes[MOST_AXES - 1];
  int strides[MOST_AXES - 1];
} Walk;

int locate(const Walk walk, int position) {
  int offset = walk.start;
#pragma unroll
  for (int axis = 0; axis < MOST_AXES - 1; ++axis) {
    if (axis >= walk.inner_axes) break;
    const int rest = (uint)position / (uint)walk.sizes[axis];
    offset += (position - rest * walk.sizes[axis]) * walk.strides[axis];
    position = rest;
  }
  return offset + position * walk.outer_stride;
}

// Loading and storing halves is part of OpenCL's core; only arithmetic needs an extension.
float round_to_half(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (private half*)&bits);
  return vload_half(0, (const private half*)&bits);
}

// A float32 value that is stored as a half stays finite, as masks of -3e38 expect.
float within_half(float x) { return fabs(x) > 65504.0f && isfinite(x) ? copysign(65504.0f, x) : x; }

// OpenCL lets a quotient be off by 2.5 units in the last place and a root by 3, so that
// floor(41.0f / 41.0f) may be 0. Where the device cannot be asked to round them correctly, one step
// of Newton's method on the exact remainder does.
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
