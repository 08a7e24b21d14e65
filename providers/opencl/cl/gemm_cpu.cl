// The GEMM for CPU devices, where local memory is ordinary cached memory and barriers are costly.
//
// One work-item computes a whole tile. It packs TILE_DEPTH rows of B into a contiguous panel. The
// micro-kernel then passes over that panel once for every ROWS rows of A, and keeps its sums in
// vectors of COLUMNS floats.

#define JOIN(a, b) a##b
#define VECTOR_OF(count) JOIN(float, count)
typedef VECTOR_OF(COLUMNS) Vector;
#define VECTORS (TILE_COLUMNS / COLUMNS)

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)

typedef union {
  Vector vectors[VECTORS];
  float floats[TILE_COLUMNS];
} Line;

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void run(OPERANDS, PRODUCT) {
  const int3 tile = tile_of(product, get_group_id(0));
  const int rows = min(product.rows - tile.x, TILE_ROWS);
  const int columns = min(product.columns - tile.y, TILE_COLUMNS);
  const int a_start = locate(product.a, tile.z);
  const int b_start = locate(product.b, tile.z);
  Line panel[TILE_DEPTH];
  Line totals[TILE_ROWS];
  for (int m = 0; m < (rows + ROWS - 1) / ROWS * ROWS; ++m) {
    UNROLLED(v, VECTORS) totals[m].vectors[v] = 0;
  }
#if CONVOLUTION
  Column origins[TILE_COLUMNS];
  for (int n = 0; n < columns; ++n) origins[n] = COLUMN(tile.y + n);
#define COLUMN_IN_TILE(n) origins[n]
#else
#define COLUMN_IN_TILE(n) (tile.y + n)
#endif

  for (int first = 0; first < product.depth; first += TILE_DEPTH) {
    const int depth = min(product.depth - first, TILE_DEPTH);
    for (int k = 0; k < depth; ++k) {
      float* line = panel[k].floats;
      // With a constant trip count, the compiler turns this loop into a few vector moves.
      if (columns == TILE_COLUMNS) {
        for (int n = 0; n < TILE_COLUMNS; ++n)
          READ_B(line[n], b_start, first + k, COLUMN_IN_TILE(n));
      } else {
        UNROLLED(v, VECTORS) panel[k].vectors[v] = 0;
        for (int n = 0; n < columns; ++n) READ_B(line[n], b_start, first + k, COLUMN_IN_TILE(n));
      }
    }
    for (int m = 0; m < rows; m += ROWS) {
      Vector sums[ROWS][VECTORS];
      long a_rows[ROWS];  // Rows past the edge of A repeat its last row.
      UNROLLED(r, ROWS) {
        a_rows[r] = min(tile.x + m + r, product.rows - 1);
        UNROLLED(v, VECTORS) sums[r][v] = totals[m + r].vectors[v];
      }
      for (long k = 0; k < depth; ++k) {
        UNROLLED(r, ROWS) {
          const float a = LOAD0(a_start + A_AT(a_rows[r], first + k));
          UNROLLED(v, VECTORS) sums[r][v] += a * panel[k].vectors[v];
        }
      }
      UNROLLED(r, ROWS) UNROLLED(v, VECTORS) totals[m + r].vectors[v] = sums[r][v];
    }
  }

  for (int m = 0; m < rows; ++m) {
    for (int n = 0; n < columns; ++n)
      STORE_SUM(tile.z, tile.x + m, tile.y + n, totals[m].floats[n]);
  }
}
