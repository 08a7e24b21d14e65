// Reads or writes elements in another order, and starts a chain of elementwise operators.

kernel void run(OPERANDS, int count, Walk source, Walk target) {
  const int i = get_global_id(0);
  if (i < count) STORE(locate(target, i), LOAD0(locate(source, i)));
}
