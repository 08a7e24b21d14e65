// Layer, group and instance normalization: each row gets mean 0 and variance 1, then a scale and a
// bias that may vary along any axis.

kernel void run(OPERANDS, int rows, int size, float epsilon, Walk scale, Walk bias) {
  DECLARE_SHARED;
  EXIT_WITHOUT_ROW(rows);
  const int start = ROW * size;
  REDUCE(sum, Add, 0, size, LOAD0(start + i));
  const float mean = sum / size;
  REDUCE(squares, Add, 0, size, (LOAD0(start + i) - mean) * (LOAD0(start + i) - mean));
  const float factor = 1.0f / sqrt(squares / size + epsilon);
  for (int i = start + LANE; i < start + size; i += LANES) {
    float y = (LOAD0(i) - mean) * factor * LOAD1(locate(scale, i));
#ifdef LOAD2
    y += LOAD2(locate(bias, i));
#endif
    STORE(i, y);
  }
}
