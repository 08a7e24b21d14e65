// The reductions. Each result is FINISH(total), where the total is the COMBINE of PREPARE(x) over a
// row. The walk `kept` finds the start of each row, and `reduced` finds the row's elements.

#define Same(x) x
#define Square(x) (x * x)
#define Mean(x) quotient(x, size)

// A total may overflow or underflow float32 although the result fits. The row is then computed
// again with its terms divided by 2^exponent, and RESCALED(result, exponent) undoes the division.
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
  if (!isfinite(total) || fabs(total) < MIN_TOTAL) {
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
