// Operand access for gemm_cpu.cl and gemm_gpu.cl, which compute a batch of products C = alpha A B +
// beta D. Input 0 is A, input 1 is B, and input 2 is D. The matrices are row-major, unless
// TRANSPOSE_A or TRANSPOSE_B is set.
//
// With CONVOLUTION, A is the weights, and B is the image's im2col matrix, which is never stored.
// Each row of B is one input channel and kernel tap, and each column is one output pixel.
// TRANSPOSED then selects ConvTranspose.

typedef struct {
  int rows;
  int columns;
  int depth;
  float alpha;
  float beta;
  // Walks `a` and `b` give the start of A and B for each product of the batch.
  Walk a;
  Walk b;
  Walk d;  // Gives the element of D for each element of the result.
} Product;

#if CONVOLUTION

#define PRODUCT Product product, Window window
#define COLUMN(n) origin_of(window, n)
typedef int4 Column;

#define READ_B(result, start, k, column)                                                \
  {                                                                                     \
    const int channel = (uint)(k) / (uint)volume(KERNEL);                               \
    const int4 tap = unravel((k) - channel * volume(KERNEL), KERNEL);                   \
    const int source = source_of(window, column, tap);                                  \
    result = source >= 0 ? LOAD1(start + channel * volume(window.input) + source) : 0;  \
  }

#else

#define PRODUCT Product product
#define COLUMN(n) (n)
typedef int Column;

#define READ_B(result, start, k, n) \
  result = LOAD1(start + (TRANSPOSE_B ? (n) * product.depth + (k) : (k) * product.columns + (n)))

#endif

#if CONVOLUTION && TRANSPOSED
#define A_AT(m, k) \
  (((k) / volume(KERNEL) * product.rows + (m)) * volume(KERNEL) + (k) % volume(KERNEL))
#else
#define A_AT(m, k) (TRANSPOSE_A ? (k) * product.rows + (m) : (m) * product.depth + (k))
#endif

#ifdef LOAD2
#define ADDEND(index) (product.beta * LOAD2(locate(product.d, index)))
#else
#define ADDEND(index) 0
#endif

#if CONVOLUTION && TRANSPOSED
// Here the zeros of B stand for products that do not exist, and a weight that is not finite turns
// them into NaN. So a sum that is NaN is computed again without them.
#define REPAIR(total, m, n)                                                                  \
  if (isnan(total)) {                                                                        \
    total = 0;                                                                               \
    for (int k = 0; k < product.depth; ++k) {                                                \
      const int source = source_of(window, COLUMN(n), unravel(k % volume(KERNEL), KERNEL));  \
      if (source < 0) continue;                                                              \
      total += LOAD0(a_start + A_AT(m, k)) *                                                 \
               LOAD1(b_start + k / volume(KERNEL) * volume(window.input) + source);          \
    }                                                                                        \
  }
#else
#define REPAIR(total, m, n)
#endif

#define STORE_SUM(batch, m, n, sum)                                           \
  {                                                                           \
    const int index = ((batch) * product.rows + (m)) * product.columns + (n); \
    float total = sum;                                                        \
    REPAIR(total, m, n)                                                       \
    STORE(index, product.alpha * total + ADDEND(index));                      \
  }

// Returns the first row, the first column and the batch index of a work-group's tile. Consecutive
// work-groups go down a column of tiles, so that they read the same part of B.
int3 tile_of(const Product product, int group) {
  const int down = (product.rows + TILE_ROWS - 1) / TILE_ROWS;
  const int across = (product.columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
  return (int3)(group % down * TILE_ROWS, group / down % across * TILE_COLUMNS,
                group / down / across);
}
