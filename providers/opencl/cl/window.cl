// Index arithmetic for the sliding window of a convolution or a pool. Each int4 holds three spatial
// axes, with the innermost in `x`. The macro KERNEL is the window's size.

typedef struct {
  int4 input;
  int4 output;
  int4 taps;
  int4 strides;
  int4 dilations;
  int4 before;
  int4 after;
} Window;

int volume(int4 size) { return size.x * size.y * size.z; }

int4 unravel(int index, int4 size) {
  const uint line = (uint)index / size.x;
  const uint plane = line / size.y;
  return (int4)(index - line * size.x, line - plane * size.y, plane, 0);
}

// The position in the input of the window for an output pixel, in the form that source_of takes.
int4 origin_of(const Window window, int pixel) {
  const int4 place = unravel(pixel, window.output);
  return TRANSPOSED ? place + window.before : place * window.strides - window.before;
}

// The input pixel that a tap of the window at `origin` reads, or -1 if the tap reads none.
int source_of(const Window window, int4 origin, int4 tap) {
#if TRANSPOSED
  const int4 spread = origin - tap * window.dilations;
  const int4 at = spread / window.strides;
  if (at.x * window.strides.x != spread.x || at.y * window.strides.y != spread.y ||
      at.z * window.strides.z != spread.z) {
    return -1;
  }
#else
  const int4 at = origin + tap * window.dilations;
#endif
  const bool is_inside = ((uint)at.x < (uint)window.input.x) & ((uint)at.y < (uint)window.input.y) &
                         ((uint)at.z < (uint)window.input.z);
  return is_inside ? (at.z * window.input.y + at.y) * window.input.x + at.x : -1;
}
