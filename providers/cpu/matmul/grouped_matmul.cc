// GroupedMatMul, as in a mixture of experts. The tokens that select the same group of weights are
// gathered, and multiplied as one matrix.

#include <algorithm>
#include <functional>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/kernels.h"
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
void GroupedMatMul(const KernelContext& context, const T* packed) {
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
  for (int64_t first = 0, rows = 0; first < std::ssize(order); first += rows) {
    const int64_t group = groups[order[first]];
    const int64_t limit = std::min(most_rows, std::ssize(order) - first);
    for (rows = 0; rows < limit && groups[order[first + rows]] == group; ++rows) {
      std::copy_n(input + order[first + rows] / selections * depth, depth, a + rows * depth);
    }
    const RightMatrix<T> weights =
        packed != nullptr
            ? RightMatrix<T>(IsaOf(context), WeightsOf<T>(context, 0), packed + group * packed_size)
            : RightMatrix<T>::Packing(context, WeightsOf<T>(context, group), staged);
    weights.Multiply(&context, rows, {a, depth}, {c, columns});
    for (int64_t row = 0; row < rows; ++row) {
      const std::span<const T> product(c + row * columns, columns);
      T* target = output + order[first + row] * columns;
      if (bias.empty()) {
        std::ranges::copy(product, target);
      } else {
        std::ranges::transform(product, bias.subspan(group * columns), target, std::plus());
      }
    }
  }
}

const float* PackedWeights(const PrepareContext& context) {
  if (!context.IsConstant(1) || context.input(1).rank() != 3) return nullptr;
  const int64_t count = context.input(1).shape()[0];
  const auto matrix = [&](int64_t group) { return WeightsOf<float>(context, group); };
  return context.Pack<float>(1,
                             context.attributes().Flag("transB") ? "transposed matrix" : "matrix",
                             count * PackedSize(IsaOf(context), matrix(0).depth, matrix(0).columns),
                             [&](float* packed) { PackAll(context, count, matrix, packed); });
}

}  // namespace

Kernel MakeGroupedMatMul(PrepareContext& context) {
  Kernel kernel;
  Dispatch<kOnnxGroupedMatMulTypes>(context.input(0).type(), [&]<class T> {
    const T* packed = nullptr;
    if constexpr (RightMatrix<T>::kIsPacked) packed = PackedWeights(context);
    kernel.run = [packed](KernelContext& run) { GroupedMatMul(run, packed); };
  });
  return kernel;
}

}  // namespace tenon::cpu
