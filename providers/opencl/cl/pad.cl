// Pad. The macro SOURCE names one of the pad_ functions below, and FILL is the constant value.

// One axis of the input, after negative pads have cropped it. Padding lists the innermost axis
// first.
typedef struct {
  int output;
  int before;
  int size;
  int stride;
} Axis;

typedef struct {
  int start;
  int rank;
  Axis axes[MAX_AXES];
} Padding;

// Each function maps a position outside the input to a position inside, or to -1 for FILL.
int pad_constant(int i, int size) { return -1; }
int pad_edge(int i, int size) { return clamp(i, 0, size - 1); }
int pad_wrap(int i, int size) { return (i % size + size) % size; }
int pad_reflect(int i, int size) {
  const int period = max(2 * (size - 1), 1);
  const int phase = pad_wrap(i, period);
  return min(phase, period - phase);
}

kernel void run(OPERANDS, int count, Padding padding) {
  const int index = get_global_id(0);
  if (index >= count) return;
  int rest = index;
  int offset = padding.start;
  bool is_inside = true;
#pragma unroll
  for (int a = 0; a < MAX_AXES; ++a) {
    if (a >= padding.rank) break;
    const Axis axis = padding.axes[a];
    int i = rest % axis.output - axis.before;
    rest /= axis.output;
    if (i < 0 || i >= axis.size) i = SOURCE(i, axis.size);
    is_inside = is_inside && i >= 0;
    offset += i * axis.stride;
  }
  STORE(index, is_inside ? LOAD0(offset) : FILL);
}
