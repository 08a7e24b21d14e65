// Softmax along the middle axis of [outer, size, inner], or LogSoftmax if LOGARITHM is set.

kernel void run(OPERANDS, int rows, int size, int inner) {
  DECLARE_SHARED;
  EXIT_WITHOUT_ROW(rows);
  const int row = ROW;
  const int start = row / inner * size * inner + row % inner;
  REDUCE(top, fmax, -INFINITY, size, LOAD0(start + i * inner));
#define SHIFTED(i) (LOAD0(start + i * inner) - top)
#if LOGARITHM
  // The largest element adds exp(0) = 1 to the sum, which would round small terms away. So that 1
  // is left out, and log1p adds it back.
  REDUCE(ties, Add, 0, size, SHIFTED(i) == 0);
  REDUCE(rest, Add, 0, size, SHIFTED(i) == 0 ? 0 : exp(SHIFTED(i)));
  const float logarithm = log1p(rest + (ties - 1));
#define RESULT(x) (x - logarithm)
#else
  REDUCE(sum, Add, 0, size, exp(SHIFTED(i)));
#define RESULT(x) quotient(exp(x), sum)
#endif
  for (int i = LANE; i < size; i += LANES) STORE(start + i * inner, RESULT(SHIFTED(i)));
}
