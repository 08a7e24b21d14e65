// GroupedMatMul, as in a mixture of experts. The tokens that select the same group of weights are
// gathered, and multiplied as one matrix.

#include <algorithm>
#include <functional>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/right_matrix.h"

namespace tenon::cpu {
namespace {

template <class T>
Matrix WeightsOf(const Context& context, int64_t group) {
  const Shape shape = context.input(1).shape();
  const void* data = static_cast<const std::byte*>(context.input(1).data()) +
                     group * shape[1] * shape[2] * static_cast<int64_t>(sizeof(T));
  return context.attributes().Flag("transB") ? Matrix{data, shape[2], shape[1], 1, shape[2]}
                                             : Matrix{data, shape[1], shape[2], shape[2], 1};
}

// `packed` has the weights of all groups, or is null if they are not constant.
template <class T>
void GroupedMatMul(const KernelContext& context, const Weights* packed) {
  const int64_t selections = context.output(0).shape()[1];
  const int64_t columns = context.output(0).shape()[2];
  const int64_t depth = context.input(0).shape()[1];
  const int64_t packed_size = RightMatrix<T>::BufferSize(IsaOf(context), depth, columns);
  const std::span<const int64_t> groups = IndicesAsInt64(context, 2);
  const std::span<const int64_t> order = OrderOf(context, groups);
  const int64_t group_count = context.input(1).shape()[0];
  for (const int64_t group : {groups[order.front()], groups[order.back()]}) {
    Require(group >= 0 && group < group_count, "the index ", group, " is out of range for ",
            group_count, " groups");
  }
  const T* input = context.Input<T>(0).data();
  const std::span<const T> bias = context.Input<T>(3);
  T* output = context.Output<T>(0).data();
  T* staged = packed == nullptr ? context.Scratch<T>(packed_size) : nullptr;
  // A token may select the same group twice, so a group may have more rows than these buffers. Such
  // a group is multiplied in several rounds.
  const int64_t most_rows = context.input(0).shape()[0];
  T* a = context.Scratch<T>(most_rows * depth);
  T* c = context.Scratch<T>(most_rows * columns);
  std::vector<int64_t> starts;  // Where each round begins in `order`.
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    if (i == 0 || groups[order[i]] != groups[order[i - 1]] || i - starts.back() == most_rows) {
      starts.push_back(i);
    }
  }
  starts.push_back(std::ssize(order));
  ForEachWithOwnScratch(context, std::ssize(starts) - 1, [&](int64_t round, const Context& own) {
    const int64_t first = starts[round];
    const int64_t rows = starts[round + 1] - first;
    const int64_t group = groups[order[first]];
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(input + order[first + row] / selections * depth, depth, a + row * depth);
    }
    const RightMatrix<T> weights =
        packed != nullptr ? RightMatrix<T>(*packed, group)
                          : RightMatrix<T>::Packing(own, WeightsOf<T>(context, group), staged);
    weights.Multiply(&own, rows, {a, depth}, {c, columns});
    for (int64_t row = 0; row < rows; ++row) {
      const std::span<const T> product(c + row * columns, columns);
      T* target = output + order[first + row] * columns;
      if (bias.empty()) {
        std::ranges::copy(product, target);
      } else {
        std::ranges::transform(product, bias.subspan(group * columns), target, std::plus());
      }
    }
  });
}

}  // namespace

Kernel MakeGroupedMatMul(PrepareContext& context) {
  Kernel kernel;
  Dispatch<kOnnxGroupedMatMulTypes>(context.input(0).type(), [&]<class T> {
    SharedWeights packed;
    if (RightMatrix<T>::kIsPacked && context.IsConstant(1) && context.input(1).rank() == 3) {
      packed =
          PackDense(Packer(context), MatrixSource(context, context.attributes().Flag("transB")));
      kernel.note = NoteOf(context, *packed);
    }
    kernel.run = [packed](KernelContext& run) { GroupedMatMul<T>(run, packed.get()); };
  });
  return kernel;
}

}  // namespace tenon::cpu
