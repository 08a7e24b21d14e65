// Nearest and linear Resize of a tensor with AXES axes. The host computes a table that says where
// in the input each output position lies along each axis.

// A position between two input elements on one axis. `first` is the offset of the first element,
// and `step` is the distance to the second.
//
// The table starts with a directory of AXES entries, with the innermost axis first. In those,
// `first` is the index of the axis's samples in the table, and `step` is their count.
typedef struct {
  int first;
  int step;
  float share;  // The weight of the second element.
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
  // Sum over the corners of the surrounding cell. Each subset of the bits in `blended` is a corner.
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
