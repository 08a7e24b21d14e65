// Macros for kernels that reduce rows. LANES work-items share each row, and all of them receive the
// result. If LANES is 1, no barriers are needed, and a work-group handles several rows.

#if LANES == 1

#define ROW get_global_id(0)
#define LANE 0
#define DECLARE_SHARED
#define ACROSS_LANES(COMBINE, x)

#else

#define ROW get_group_id(0)
#define LANE get_local_id(0)
#define DECLARE_SHARED local float shared[LANES]
#define ACROSS_LANES(COMBINE, x)                          \
  shared[LANE] = x;                                       \
  for (int step = LANES / 2; step > 0; step /= 2) {       \
    barrier(CLK_LOCAL_MEM_FENCE);                         \
    if (LANE < step) {                                    \
      const float other = shared[LANE + step];            \
      shared[LANE] = x = COMBINE(x, other);               \
    }                                                     \
  }                                                       \
  barrier(CLK_LOCAL_MEM_FENCE);                           \
  x = shared[0];                                          \
  barrier(CLK_LOCAL_MEM_FENCE)

#endif

// Declares `total`, and sets it to the COMBINE of TERM over a row of this size. TERM is an
// expression of the index `i`. Terms are combined in runs of 64, and the runs again in groups of
// 64, which keeps the rounding error of a long sum small.
#define REDUCE(total, COMBINE, neutral, size, TERM)                                         \
  float total = neutral;                                                                    \
  for (int block = LANE; block < size; block += 4096 * LANES) {                             \
    float runs = neutral;                                                                   \
    for (int first = block; first < min(size, block + 4096 * LANES); first += 64 * LANES) { \
      float part = neutral;                                                                 \
      for (int i = first; i < min(size, first + 64 * LANES); i += LANES) {                  \
        const float term = TERM;                                                            \
        part = COMBINE(part, term);                                                         \
      }                                                                                     \
      runs = COMBINE(runs, part);                                                           \
    }                                                                                       \
    total = COMBINE(total, runs);                                                           \
  }                                                                                         \
  ACROSS_LANES(COMBINE, total)

// Ends the work-items past the last row. With several lanes, each work-group has exactly one row,
// so no work-item skips a barrier.
#define EXIT_WITHOUT_ROW(rows) \
  if (LANES == 1 && ROW >= rows) return
