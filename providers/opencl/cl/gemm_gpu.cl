// The GEMM for GPUs. A work-group computes one tile. It loads TILE_DEPTH columns of A and rows of B
// at a time into local memory, which is called a stage. Each work-item keeps ROWS x COLUMNS sums in
// registers.
//
// The stages are double-buffered: while one is multiplied, the next is loaded from global memory,
// so each step needs only one barrier. A work-item's rows and columns come in groups of four that
// are spread over the tile. Neighbouring work-items thus read neighbouring float4s, which avoids
// bank conflicts.

// The work-items of a group form a grid that is ACROSS wide and DOWN high.
#define ACROSS (TILE_COLUMNS / COLUMNS)
#define DOWN (TILE_ROWS / ROWS)
#define ITEMS (ACROSS * DOWN)
#define A_LOADS (TILE_ROWS * TILE_DEPTH / ITEMS)
#define B_LOADS (TILE_COLUMNS * TILE_DEPTH / ITEMS)
// The row pitch of a stage, in float4s. One float4 of padding makes the work-items that store a
// column use different banks.
#define A_PITCH (TILE_ROWS / 4 + 1)
#define B_PITCH (TILE_COLUMNS / 4 + 1)

// The i-th element that this work-item loads into a stage, as (row or column, depth). Neighbouring
// work-items load elements that are adjacent in global memory.
#define STAGE_ELEMENT(i, width, along_depth)                                                       \
  (along_depth ? (int2)((item + i * ITEMS) / TILE_DEPTH, (item + i * ITEMS) % TILE_DEPTH) \
               : (int2)((item + i * ITEMS) % width, (item + i * ITEMS) / width))
#define A_ELEMENT(i) STAGE_ELEMENT(i, TILE_ROWS, !TRANSPOSE_A)
#define B_ELEMENT(i) STAGE_ELEMENT(i, TILE_COLUMNS, TRANSPOSE_B)

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void run(OPERANDS, PRODUCT) {
  local float4 a_stages[2][TILE_DEPTH * A_PITCH];
  local float4 b_stages[2][TILE_DEPTH * B_PITCH];
  const uint item = get_local_id(0);
  const int3 tile = tile_of(product, get_group_id(0));
  const int a_start = locate(product.a, tile.z);
  const int b_start = locate(product.b, tile.z);

  // Rows and columns past the edge repeat the last one. Their sums are not stored.
  int a_rows[A_LOADS];
  Column b_columns[B_LOADS];
  UNROLLED(i, A_LOADS) a_rows[i] = min(tile.x + A_ELEMENT(i).x, product.rows - 1);
  UNROLLED(i, B_LOADS) b_columns[i] = COLUMN(min(tile.y + B_ELEMENT(i).x, product.columns - 1));

  float4 sums[ROWS][COLUMNS / 4];
  UNROLLED(r, ROWS) UNROLLED(c, COLUMNS / 4) sums[r][c] = 0;

  // Each iteration loads one stage and multiplies the previous one.
  for (int first = 0, stage = 0; first < product.depth + TILE_DEPTH;
       first += TILE_DEPTH, stage ^= 1) {
    float a_next[A_LOADS];
    float b_next[B_LOADS];
    UNROLLED(i, A_LOADS) {
      const int k = first + A_ELEMENT(i).y;
      a_next[i] = k < product.depth ? LOAD0(a_start + A_AT(a_rows[i], k)) : 0;
    }
    UNROLLED(i, B_LOADS) {
      const int k = first + B_ELEMENT(i).y;
      b_next[i] = 0;
      if (k < product.depth) READ_B(b_next[i], b_start, k, b_columns[i]);
    }

    if (first > 0) {
      UNROLLED(k, TILE_DEPTH) {
        local const float4* a = a_stages[stage ^ 1] + k * A_PITCH + item / ACROSS;
        local const float4* b = b_stages[stage ^ 1] + k * B_PITCH + item % ACROSS;
        UNROLLED(r, ROWS / 4) UNROLLED(c, COLUMNS / 4) {
          sums[4 * r + 0][c] += a[r * DOWN].x * b[c * ACROSS];
          sums[4 * r + 1][c] += a[r * DOWN].y * b[c * ACROSS];
          sums[4 * r + 2][c] += a[r * DOWN].z * b[c * ACROSS];
          sums[4 * r + 3][c] += a[r * DOWN].w * b[c * ACROSS];
        }
      }
    }

    UNROLLED(i, A_LOADS) {
      ((local float*)a_stages[stage])[A_ELEMENT(i).y * 4 * A_PITCH + A_ELEMENT(i).x] = a_next[i];
    }
    UNROLLED(i, B_LOADS) {
      ((local float*)b_stages[stage])[B_ELEMENT(i).y * 4 * B_PITCH + B_ELEMENT(i).x] = b_next[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // Copy the sums to an array that a loop can index, so that the epilogue is compiled only once.
  float results[ROWS * COLUMNS];
  UNROLLED(r, ROWS) UNROLLED(c, COLUMNS / 4) vstore4(sums[r][c], r * COLUMNS / 4 + c, results);
#pragma unroll 1
  for (uint i = 0; i < ROWS * COLUMNS; ++i) {
    const uint r = i / COLUMNS;
    const uint c = i % COLUMNS;
    const int m = tile.x + (r / 4 * DOWN + item / ACROSS) * 4 + r % 4;
    const int n = tile.y + (c / 4 * ACROSS + item % ACROSS) * 4 + c % 4;
    if (m < product.rows && n < product.columns) STORE_SUM(tile.z, m, n, results[i]);
  }
}
