// MaxPool if the macro MAXIMUM is 1, and otherwise AveragePool. One work-item computes each output.

kernel void run(OPERANDS, int count, Window window, int counts_padding) {
  const int index = get_global_id(0);
  if (index >= count) return;
  const int plane = index / volume(window.output) * volume(window.input);
  const int4 origin = origin_of(window, index % volume(window.output));
  // fmax ignores NaN, so only a window of nothing else gives NaN.
  float result = MAXIMUM ? NAN : 0;
  int counted = 0;
  for (int t = 0; t < volume(KERNEL); ++t) {
    const int4 tap = unravel(t, KERNEL);
    const int source = source_of(window, origin, tap);
    if (source >= 0) {
      const float x = LOAD0(plane + source);
      result = MAXIMUM ? fmax(result, x) : result + x;
    }
    // Even with `counts_padding`, the positions that ceil_mode adds beyond the padding do not
    // count.
    const int4 excess = origin + tap * window.dilations - window.input - window.after;
    counted += counts_padding ? max(max(excess.x, excess.y), excess.z) < 0 : source >= 0;
  }
  STORE(index, MAXIMUM ? (counted > 0 ? result : -INFINITY) : quotient(result, counted));
}
