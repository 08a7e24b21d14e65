// FINISH(the COMBINE of PREPARE(x)), over the elements at the `reduced` walk from each row's start.

#define Same(x) x
#define Square(x) (x * x)
#define Mean(x) (x / size)

kernel void run(OPERANDS, int rows, int size, Walk kept, Walk reduced) {
  DECLARE_SHARED;
  EXIT_WITHOUT_ROW(rows);
  const int start = locate(kept, ROW);
  REDUCE(total, COMBINE, NEUTRAL, size, PREPARE(LOAD0(start + locate(reduced, i))));
  if (LANE == 0) STORE(ROW, FINISH(total));
}
