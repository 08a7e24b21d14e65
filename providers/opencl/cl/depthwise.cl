// A direct convolution with one work-item for each output element. It serves convolutions, such as
// depthwise ones, whose groups have too few output channels to fill a GEMM tile. Each group has
// `inputs` input channels and `outputs` output channels.

kernel void run(OPERANDS, int count, Window window, int groups, int inputs, int outputs) {
  const int index = get_global_id(0);
  if (index >= count) return;
  const int plane = index / volume(window.output);
  const int channel = plane % (groups * outputs);
  const int4 origin = origin_of(window, index - plane * volume(window.output));
  float sum = 0;
  for (int c = 0; c < inputs; ++c) {
    const int image = (plane / outputs * inputs + c) * volume(window.input);
    const int filter = TRANSPOSED ? (channel / outputs * inputs + c) * outputs + channel % outputs
                                  : channel * inputs + c;
    for (int t = 0; t < volume(KERNEL); ++t) {
      const int source = source_of(window, origin, unravel(t, KERNEL));
      // A Conv's padding is multiplied too, since a weight that is not finite turns it into NaN.
      if (TRANSPOSED && source < 0) continue;
      sum += (source < 0 ? 0 : LOAD0(image + source)) * LOAD1(filter * volume(KERNEL) + t);
    }
  }
#ifdef LOAD2
  sum += LOAD2(channel);
#endif
  STORE(index, sum);
}
