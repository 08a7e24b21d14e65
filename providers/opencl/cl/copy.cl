// A strided copy. It serves the operators that move data, and as the producer for elementwise nodes
// that have no other kernel to join.

kernel void run(OPERANDS, int count, Walk source, Walk target) {
  const int i = get_global_id(0);
  if (i < count) STORE(locate(target, i), LOAD0(locate(source, i)));
}
