// Operators that select elements by position: Gather, GatherElements, Trilu and NonZero.

#include <algorithm>
#include <cstring>

#include "providers/cpu/common/halves.h"
#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/half_weights.h"

namespace tenon::cpu {
namespace {

void Gather(const KernelContext& context) {
  const TensorView data = context.input(0);
  const AroundAxis around(data.shape(), ResolveAxis(context.attributes().Int("axis"), data.rank()));
  const std::span<const int64_t> indices = ResolveIndices(context, around.size);
  const int64_t count = std::ssize(indices);
  const size_t bytes = around.inner * SizeOf(data.type());
  const auto* source = static_cast<const std::byte*>(data.data());
  auto* target = static_cast<std::byte*>(context.output(0).data());
  ParallelItems(context, around.outer * count, around.inner, [&](int64_t i) {
    std::memcpy(target + i * bytes, source + (i / count * around.size + indices[i % count]) * bytes,
                bytes);
  });
}

// Gathers rows of an embedding table that is kept in a 16-bit type, because it loses nothing there.
Kernel GatherFromHalves(const PrepareContext& context, ElementType type) {
  const TensorView table = context.input(0);
  const auto* halves = context.Pack<uint16_t>(0, "halves", table.count(), [&](uint16_t* packed) {
    ParallelRanges(context, table.count(), 1, [&](int64_t begin, int64_t end) {
      NarrowToHalves(IsaOf(context), type, static_cast<const char*>(table.data()) + 4 * begin,
                     end - begin, packed + begin);
    });
  });
  const auto gather = [=](KernelContext& run) {
    const Shape shape = run.input(0).shape();
    const std::span<const int64_t> rows = ResolveIndices(run, shape[0]);
    float* output = run.Output<float>(0).data();
    ParallelItems(run, std::ssize(rows), shape[1], [&](int64_t i) {
      WidenHalves(IsaOf(run), type, halves + rows[i] * shape[1], shape[1], output + i * shape[1]);
    });
  };
  return {.run = gather, .note = Text(table.name(), ": kept as ", type)};
}

void GatherElements(const KernelContext& context) {
  const TensorView data = context.input(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), data.rank());
  const std::span<const int64_t> indices = ResolveIndices(context, data.shape()[axis]);
  Strided source = Strided::Dense(data);
  const int64_t axis_stride = std::exchange(source.strides[axis], 0);
  const Strided target = Strided::Dense(context.output(0));
  const std::array operands = {target, source,
                               Strided{indices.data(), sizeof(int64_t), target.strides}};
  DispatchSize(source.element_size, [&]<class Element> {
    ForEachRow(context, context.output(0).shape(), operands, [&](const Row& row) {
      for (int64_t i = 0; i < row.count; ++i) {
        row.at<Element>(0)[i] =
            row.at<Element>(1)[i * row.steps[1] + row.at<int64_t>(2)[i] * axis_stride];
      }
    });
  });
}

void Trilu(const KernelContext& context) {
  const TensorView input = context.input(0);
  const int64_t columns = input.shape().back();
  const int64_t rows = input.shape()[input.rank() - 2];
  const int64_t k = context.input(1) ? std::clamp(context.Input<int64_t>(1)[0], -rows, columns) : 0;
  const bool upper = context.attributes().Flag("upper");
  const size_t size = SizeOf(input.type());
  auto* output = static_cast<std::byte*>(context.output(0).data());
  std::memcpy(output, input.data(), input.bytes());
  for (int64_t row = 0; row < input.count() / columns; ++row) {
    const int64_t edge = std::clamp<int64_t>(row % rows + k + (upper ? 0 : 1), 0, columns);
    std::memset(output + (row * columns + (upper ? 0 : edge)) * size, 0,
                (upper ? edge : columns - edge) * size);
  }
}

template <class T>
bool IsZero(T value) {
  if constexpr (std::is_same_v<T, TenonString>) {
    return value.length == 0;
  } else {
    return value == T();
  }
}

template <class T>
void NonZero(const KernelContext& context) {
  const std::span<const T> input = context.Input<T>(0);
  const Shape shape = context.input(0).shape();
  const int64_t count = std::ssize(input) - std::ranges::count_if(input, IsZero<T>);
  context.ShapeOutput(0, kInt64, Dims{std::ssize(shape), count});
  int64_t* column = context.Output<int64_t>(0).data();
  for (int64_t i = 0; i < std::ssize(input); ++i) {
    if (IsZero(input[i])) continue;
    int64_t rest = i;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      column[axis * count] = rest % shape[axis];
    }
    ++column;
  }
}

}  // namespace

Kernel MakeGather(PrepareContext& context) {
  constexpr int64_t kShortestRow = 16;
  const TensorView table = context.input(0);
  if (kKeepsHalves && table.is_constant() && table.type() == kFloat32 && table.rank() == 2 &&
      table.shape()[1] >= kShortestRow && context.attributes().Int("axis") == 0) {
    const ElementType type = StorageTypeOf(context, table);
    if (type != kFloat32) return GatherFromHalves(context, type);
  }
  return {Gather};
}

Kernel MakeGatherElements(PrepareContext& /*context*/) { return {GatherElements}; }
Kernel MakeTrilu(PrepareContext& /*context*/) { return {Trilu}; }

Kernel MakeNonZero(PrepareContext& context) {
  return KernelByType<kOnnxNonZeroTypes>(context, []<class T> { return NonZero<T>; });
}

}  // namespace tenon::cpu
