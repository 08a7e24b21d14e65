// For kernels that reduce rows. LANES work-items share each row, and every one of them gets the
// result. With one lane, there are no barriers and a group takes several rows.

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

// Sets `total` to the combination of TERM, an expression of `i`, over a row of this size. Runs of
// 64 are combined first, then 64 of those, which keeps the rounding errors of a long sum small.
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

// A whole group has one row or none, so no barrier is skipped by only some of it.
#define EXIT_WITHOUT_ROW(rows) \
  if (LANES == 1 && ROW >= rows) return
