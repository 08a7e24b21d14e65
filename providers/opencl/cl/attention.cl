// Computes Softmax(scale Q K + mask) V without storing the matrix of scores, as FlashAttention
// does.
//
// Each of a work-group's ITEMS work-items handles one query. Together they load KEYS keys and
// values at a time into local memory. The softmax is computed online, from a running maximum and a
// running sum. A query or a key has DEPTH elements, and a value has WIDTH.

// Each int4 holds an operand's strides for (batch, head, row, column). A stride is 0 on an axis
// that the operand broadcasts.
typedef struct {
  int4 q;
  int4 k;
  int4 v;
  int4 mask;
  int4 y;
  int heads;
  int queries;
  int keys;
  float scale;
} Attention;

#define DEPTH4 ((DEPTH + 3) / 4)
#define WIDTH4 ((WIDTH + 3) / 4)

int at(int4 strides, int2 head, int row, int column) {
  return head.x * strides.x + head.y * strides.y + row * strides.z + column * strides.w;
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void run(OPERANDS, Attention a) {
  local float4 keys[KEYS][DEPTH4];
  local float4 values[KEYS][WIDTH4];
  const int item = get_local_id(0);
  const int group = get_group_id(0);
  const int blocks = (a.queries + ITEMS - 1) / ITEMS;
  const int2 head = (int2)(group / blocks / a.heads, group / blocks % a.heads);
  // A work-item past the last query repeats that query, because it must still help to load, and
  // must reach the barriers.
  const int own = group % blocks * ITEMS + item;
  const int row = min(own, a.queries - 1);

  // The query is loaded straight into vectors. PoCL 7.1 would wrongly share a private array of
  // floats among the whole work-group.
#define Q(d) (d < DEPTH ? LOAD0(at(a.q, head, row, d)) : 0)
  float4 query[DEPTH4];
  float4 sums[WIDTH4];
#pragma unroll
  for (int d = 0; d < DEPTH; d += 4) query[d / 4] = (float4)(Q(d), Q(d + 1), Q(d + 2), Q(d + 3));
#pragma unroll
  for (int d = 0; d < WIDTH4; ++d) sums[d] = 0;
  float top = -INFINITY;
  float total = 0;

  for (int first = 0; first < a.keys; first += KEYS) {
    const int count = min(a.keys - first, KEYS);
    for (int i = item; i < count * 4 * DEPTH4; i += ITEMS) {
      const int d = i % (4 * DEPTH4);
      ((local float*)keys)[i] = d < DEPTH ? LOAD1(at(a.k, head, d, first + i / (4 * DEPTH4))) : 0;
    }
    for (int i = item; i < count * 4 * WIDTH4; i += ITEMS) {
      const int d = i % (4 * WIDTH4);
      ((local float*)values)[i] = d < WIDTH ? LOAD2(at(a.v, head, first + i / (4 * WIDTH4), d)) : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int j = 0; j < count; ++j) {
      float4 parts = 0;
#pragma unroll
      for (int d = 0; d < DEPTH4; ++d) parts += query[d] * keys[j][d];
      float score = a.scale * (parts.x + parts.y + parts.z + parts.w);
#ifdef LOAD3
      score += LOAD3(at(a.mask, head, row, first + j));
#endif
      if (score > top) {
        const float shrink = exp(top - score);
        top = score;
        total *= shrink;
#pragma unroll
        for (int d = 0; d < WIDTH4; ++d) sums[d] *= shrink;
      }
      const float weight = score == -INFINITY ? 0 : exp(score - top);
      total += weight;
#pragma unroll
      for (int d = 0; d < WIDTH4; ++d) sums[d] += weight * values[j][d];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  float elements[4 * WIDTH4];
#pragma unroll
  for (int d = 0; d < WIDTH4; ++d) vstore4(sums[d], d, elements);
  for (int d = 0; d < WIDTH && own == row; ++d) {
    STORE(at(a.y, head, row, d), a.keys == 0 ? 0 : quotient(elements[d], total));
  }
}
