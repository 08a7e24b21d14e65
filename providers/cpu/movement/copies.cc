// The operators that are one or several strided copies, such as Concat, Slice, Tile and Transpose.

#include <vector>

#include "providers/cpu/common/columns.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

size_t AxisOf(const Context& context) {
  return ResolveAxis(context.attributes().Int("axis"), context.input(0).rank());
}

// The bytes from one position of the axes before `axis` to the next.
int64_t RowBytes(Shape shape, size_t axis, ElementType type) {
  return ElementCount(shape.subspan(axis)) * static_cast<int64_t>(SizeOf(type));
}

// The first input and the output may be a cache with spare room, and may even be the same memory.
void Concat(const KernelContext& context) {
  const size_t axis = AxisOf(context);
  const TensorView output = context.output(0);
  const int64_t step = RowBytes(output.extents(), axis, output.type());
  auto* target = static_cast<std::byte*>(output.data());
  std::vector<Column> columns;
  columns.reserve(context.input_count());
  for (size_t i = 0; i < context.input_count(); ++i) {
    const TensorView part = context.input(i);
    if (part.count() == 0) continue;  // An empty input may have any shape.
    const int64_t bytes = RowBytes(part.shape(), axis, part.type());
    const auto* source = static_cast<const std::byte*>(part.data());
    if (source != target && part.get()->spare != 0) {
      CopyStrided(context, part.shape(), Strided::Dense(output), Strided::Dense(part));
    } else if (source != target) {
      columns.push_back({target, step, source, bytes, bytes});
    }
    target += bytes;
  }
  CopyColumns(context, columns, ElementCount(output.shape().first(axis)));
}

void Split(const KernelContext& context) {
  const size_t axis = AxisOf(context);
  const TensorView input = context.input(0);
  const int64_t step = RowBytes(input.shape(), axis, input.type());
  const auto* source = static_cast<const std::byte*>(input.data());
  std::vector<Column> columns;
  columns.reserve(context.output_count());
  for (size_t i = 0; i < context.output_count(); ++i) {
    const TensorView part = context.output(i);
    const int64_t bytes = RowBytes(part.shape(), axis, part.type());
    if (bytes == 0) continue;
    columns.push_back({static_cast<std::byte*>(part.data()), bytes, source, step, bytes});
    source += bytes;
  }
  CopyColumns(context, columns, ElementCount(input.shape().first(axis)));
}

void Slice(const KernelContext& context) {
  const Slices slices(context);
  Strided source = Strided::Dense(context.input(0));
  for (size_t axis = 0; axis < slices.counts.size(); ++axis) {
    source = source.Advanced(slices.starts[axis] * source.strides[axis]);
    source.strides[axis] *= slices.steps[axis];
  }
  CopyStrided(context, slices.counts, Strided::Dense(context.output(0)), source);
}

void Expand(const KernelContext& context) {
  const TensorView output = context.output(0);
  CopyStrided(context, output.shape(), Strided::Dense(output),
              Strided::Broadcast(context.input(0), output.rank()));
}

// Each axis becomes two axes of a strided copy: the repeats, with a source stride of 0, and the
// original axis.
void Tile(const KernelContext& context) {
  const TensorView input = context.input(0);
  const TensorView output = context.output(0);
  const Dims strides = Strides(input.shape());
  Dims shape;
  Strided source = {input.data(), SizeOf(input.type()), {}};
  const auto add_axis = [&](int64_t size, int64_t stride) {
    if (size == 1) return;
    shape.push_back(size);
    source.strides.push_back(stride);
  };
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    add_axis(output.shape()[axis] / input.shape()[axis], 0);
    add_axis(input.shape()[axis], strides[axis]);
  }
  CopyStrided(context, shape, {output.data(), source.element_size, Strides(shape)}, source);
}

void Reorder(const KernelContext& context) {
  const TensorView input = context.input(0);
  const Dims order = ResolvePermutation(context.attributes().Ints("perm"), input.rank());
  Transpose(context, input.shape(), order, SizeOf(input.type()), input.data(),
            context.output(0).data());
}

void Rearrange(const KernelContext& context, const Dims& view, const Dims& order) {
  Transpose(context, view, order, SizeOf(context.input(0).type()), context.input(0).data(),
            context.output(0).data());
}

void DepthToSpace(const KernelContext& context) {
  const Shape x = context.input(0).shape();
  const int64_t block = context.attributes().Int("blocksize");
  const int64_t channels = context.output(0).shape()[1];
  if (context.attributes().Choose("mode", {"DCR", "CRD"}) == 0) {
    return Rearrange(context, {x[0], block, block, channels, x[2], x[3]}, {0, 3, 4, 1, 5, 2});
  }
  Rearrange(context, {x[0], channels, block, block, x[2], x[3]}, {0, 1, 4, 2, 5, 3});
}

void SpaceToDepth(const KernelContext& context) {
  const Shape x = context.input(0).shape();
  const int64_t block = context.attributes().Int("blocksize");
  const bool is_dcr = context.attributes().Choose("mode", {"DCR", "CRD"}) == 0;
  Rearrange(context, {x[0], x[1], x[2] / block, block, x[3] / block, block},
            is_dcr ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4});
}

void ReverseSequence(const KernelContext& context) {
  const TensorView input = context.input(0);
  const auto batch = static_cast<size_t>(context.attributes().Int("batch_axis"));
  const size_t time = 1 - batch;
  const int64_t steps = input.shape()[time];
  Dims shape = input.shape();
  shape[batch] = 1;
  for (int64_t i = 0; i < input.shape()[batch]; ++i) {
    const int64_t length = context.Input<int64_t>(1)[i];
    Require(length >= 0 && length <= steps, "the length ", length, " is out of range");
    const Dims strides = Strides(input.shape());
    const Strided target = Strided::Dense(context.output(0)).Advanced(i * strides[batch]);
    Strided source = Strided::Dense(input).Advanced(i * strides[batch] + length * strides[time]);
    shape[time] = steps - length;
    CopyStrided(context, shape, target.Advanced(length * strides[time]), source);
    if (length == 0) continue;
    shape[time] = length;
    source.strides[time] *= -1;
    CopyStrided(context, shape, target, source.Advanced(-strides[time]));
  }
}

}  // namespace

Kernel MakeDepthToSpace(PrepareContext& /*context*/) { return {DepthToSpace}; }
Kernel MakeSpaceToDepth(PrepareContext& /*context*/) { return {SpaceToDepth}; }
Kernel MakeReverseSequence(PrepareContext& /*context*/) { return {ReverseSequence}; }
Kernel MakeConcat(PrepareContext& /*context*/) {
  return {.run = Concat, .spare_inputs = 1, .extends = {1}};
}
Kernel MakeExpand(PrepareContext& /*context*/) { return {Expand}; }
Kernel MakeSlice(PrepareContext& /*context*/) { return {Slice}; }
Kernel MakeSplit(PrepareContext& /*context*/) { return {Split}; }
Kernel MakeTile(PrepareContext& /*context*/) { return {Tile}; }
Kernel MakeTranspose(PrepareContext& /*context*/) { return {Reorder}; }

}  // namespace tenon::cpu
