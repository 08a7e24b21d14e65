// Softmax, or its LOGARITHM, along the middle of [outer, size, inner].

kernel void run(OPERANDS, int rows, int size, int inner) {
  DECLARE_SHARED;
  EXIT_WITHOUT_ROW(rows);
  const int row = ROW;
  const int start = row / inner * size * inner + row % inner;
  REDUCE(top, fmax, -INFINITY, size, LOAD0(start + i * inner));
  REDUCE(sum, Add, 0, size, exp(LOAD0(start + i * inner) - top));
  const float logarithm = log(sum);
  for (int i = LANE; i < size; i += LANES) {
    const float x = LOAD0(start + i * inner) - top;
    STORE(start + i * inner, LOGARITHM ? x - logarithm : quotient(exp(x), sum));
  }
}
