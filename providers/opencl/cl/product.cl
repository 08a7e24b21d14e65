// The operands of C = alpha A B + beta D, for a batch of products. Input 0 is A, 1 is B, and 2 is D.
// A matrix is row-major unless it is TURNED. In a CONVOLUTION, A is the weights and B is never built:
// its rows are the channels and taps of a window, and its columns the window's positions.

typedef struct {
  int rows;
  int columns;
  int depth;
  float alpha;
  float beta;
  Walk a;  // The start of each product's A and B.
  Walk b;
  Walk d;  // For each element of the result.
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
  result = LOAD1(start + (TURNED_B ? (n) * product.depth + (k) : (k) * product.columns + (n)))

#endif

#if CONVOLUTION && TRANSPOSED
#define A_AT(m, k) (((k) / volume(KERNEL) * product.rows + (m)) * volume(KERNEL) + (k) % volume(KERNEL))
#else
#define A_AT(m, k) (TURNED_A ? (k) * product.rows + (m) : (m) * product.depth + (k))
#endif

#ifdef LOAD2
#define ADDEND(index) (product.beta * LOAD2(locate(product.d, index)))
#else
#define ADDEND(index) 0
#endif

#define STORE_SUM(batch, m, n, sum)                                         \
  {                                                                         \
    const int index = ((batch) * product.rows + (m)) * product.columns + (n); \
    STORE(index, product.alpha * (sum) + ADDEND(index));                    \
  }

// Groups take the tiles of one column after another, so that neighbours share their part of B.
// Gives a tile's first row, its first column and its product.
int3 tile_of(const Product product, int group) {
  const int down = (product.rows + TILE_ROWS - 1) / TILE_ROWS;
  const int across = (product.columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
  return (int3)(group % down * TILE_ROWS, group / down % across * TILE_COLUMNS,
                group / down / across);
}
