// Nearest and linear Resize. The host works out where each output lies along each of AXES axes.

// Between two inputs, as offsets. The first AXES entries hold instead, in `first` and `step`, where
// each axis has its entries and how many. The fastest axis is first.
typedef struct {
  int first;
  int step;
  float share;  // Of the second.
} Sample;

kernel void run(OPERANDS, int count, global const Sample* table) {
  const int index = get_global_id(0);
  if (index >= count) return;
  Sample samples[AXES];
  int rest = index;
  int first = 0;
  int blended = 0;
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    samples[axis] = table[table[axis].first + rest % table[axis].step];
    rest /= table[axis].step;
    first += samples[axis].first;
    blended |= (samples[axis].share != 0) << axis;
  }
  // Each subset of the blended axes is one corner of the cell.
  float sum = 0;
  for (int corner = blended;; corner = (corner - 1) & blended) {
    int offset = first;
    float weight = 1;
#pragma unroll
    for (int axis = 0; axis < AXES; ++axis) {
      const bool is_second = (corner >> axis) & 1;
      offset += is_second ? samples[axis].step : 0;
      weight *= is_second ? samples[axis].share : 1 - samples[axis].share;
    }
    sum += weight * LOAD0(offset);
    if (corner == 0) break;
  }
  STORE(index, sum);
}
