// Gather. The data have the shape [outer, size, inner], and the output [outer, indices, inner].

// The first work-item of a run that meets an index out of range records it here, for the host.
typedef struct {
  long index;
  int size;
  int reporter;
} Fault;

kernel void run(OPERANDS, int count, int size, int indices, int inner, global Fault* fault,
                int reporter) {
  const int i = get_global_id(0);
  if (i >= count) return;
  const int line = i / inner;
  const long index = LOAD1(line % indices);
  Value value = 0;
  if (index >= -size && index < size) {
    value = LOAD0((line / indices * size + (int)(index < 0 ? index + size : index)) * inner +
                  i % inner);
  } else if (atomic_cmpxchg(&fault->reporter, 0, reporter) == 0) {
    fault->index = index;
    fault->size = size;
  }
  STORE(i, value);
}
