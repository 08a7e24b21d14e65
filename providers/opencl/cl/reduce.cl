// FINISH(the COMBINE of PREPARE(x)), over the elements at the `reduced` walk from each row's start.

#define Same(x) x
#define Square(x) (x * x)
#define Mean(x) quotient(x, size)

// A total may leave float32's range on the way to a result that fits. The row is then done again,
// with its terms divided by 2^exponent, which RESCALED(result, exponent) undoes.
#define Logarithm(x, exponent) (x + exponent * M_LN2_F)
#define ELEMENT(i) LOAD0(start + locate(reduced, i))

kernel void run(OPERANDS, int rows, int size, Walk kept, Walk reduced) {
  DECLARE_SHARED;
  EXIT_WITHOUT_ROW(rows);
  const int start = locate(kept, ROW);
  REDUCE(total, COMBINE, NEUTRAL, size, PREPARE(ELEMENT(i)));
  if (LANE != 0) return;
  float result = FINISH(total);
#ifdef RESCALED
  if (!isfinite(total) || fabs(total) < LEAST_TOTAL) {
    int exponent = IS_PRODUCT ? 0 : isfinite(total) ? -100 : 80;
    total = NEUTRAL;
    for (int i = 0; i < size; ++i) {
      int own = 0;
      int carry = 0;
      const float term = IS_PRODUCT ? frexp(ELEMENT(i), &own) : ldexp(ELEMENT(i), -exponent);
      total = COMBINE(total, PREPARE(term));
      if (IS_PRODUCT) total = frexp(total, &carry);
      exponent = clamp(exponent + own + carry, -(1 << 30), 1 << 30);
    }
    result = RESCALED(FINISH(total), exponent);
  }
#endif
  STORE(ROW, result);
}
