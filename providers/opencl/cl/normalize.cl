// Layer, group and instance normalization. Each row is normalized to mean 0 and variance 1. Then a
// scale and a bias are applied, which may vary along any axis.

kernel void run(OPERANDS, int rows, int size, float epsilon, Walk scale, Walk bias) {
  DECLARE_SHARED;
  EXIT_WITHOUT_ROW(rows);
  const int start = ROW * size;
  // If the squares could overflow, scale the row down by a power of two, which is exact.
  REDUCE(largest, fmax, 0, size, fabs(LOAD0(start + i)));
  const float shrink = largest > 0x1p40f ? ldexp(1.0f, 20 - ilogb(min(largest, FLT_MAX))) : 1;
  // Subtracting the first element keeps a large mean from rounding the deviations away, and makes
  // the deviations of a constant row exactly zero.
  const float pivot = LOAD0(start) * shrink;
  REDUCE(sum, Add, 0, size, LOAD0(start + i) * shrink - pivot);
  const float mean = quotient(sum, size);
#define DEVIATION(i) (LOAD0(i) * shrink - pivot - mean)
  REDUCE(squares, Add, 0, size, DEVIATION(start + i) * DEVIATION(start + i));
  const float variance =
      squares == 0 ? epsilon : quotient(squares, size) + epsilon * shrink * shrink;
  const float factor = quotient(1, square_root(variance));
  for (int i = start + LANE; i < start + size; i += LANES) {
    float y = DEVIATION(i) * factor * LOAD1(locate(scale, i));
#ifdef LOAD2
    y += LOAD2(locate(bias, i));
#endif
    STORE(i, y);
  }
}
