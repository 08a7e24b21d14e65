// The operators that are one or several strided copies, such as Concat, Slice, Tile and Transpose.

#include <algorithm>
#include <cstring>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

size_t AxisOf(const Context& context) {
  return ResolveAxis(context.attributes().Int("axis"), context.input(0).rank());
}

// Copies from all inputs into a few rows of the output at a time, so that the output passes through
// the cache only once.
void ConcatRows(const KernelContext& context, int64_t rows) {
  constexpr int64_t kBlock = 16;
  const size_t row_bytes = context.output(0).bytes() / rows;
  auto* output = static_cast<std::byte*>(context.output(0).data());
  ParallelItems(context, CeilDiv(rows, kBlock), context.output(0).count() / rows * kBlock,
                [&](int64_t block) {
                  std::byte* target = output;
                  for (size_t i = 0; i < context.input_count(); ++i) {
                    const size_t bytes = context.input(i).bytes() / rows;
                    const auto* source = static_cast<const std::byte*>(context.input(i).data());
                    for (int64_t row = block * kBlock; row < std::min((block + 1) * kBlock, rows);
                         ++row) {
                      std::copy_n(source + row * bytes, bytes, target + row * row_bytes);
                    }
                    target += bytes;
                  }
                });
}

bool HasSpareRoom(TensorView tensor) { return tensor.get()->spare != 0; }

// The first input and the output may be a cache with spare room, and may even be the same memory.
void Concat(const KernelContext& context) {
  const size_t axis = AxisOf(context);
  const TensorView first = context.input(0);
  const TensorView output = context.output(0);
  const int64_t rows = ElementCount(output.shape().first(axis));
  if (rows >= 16 * int64_t{context.threads()} && !HasSpareRoom(first) && !HasSpareRoom(output)) {
    return ConcatRows(context, rows);
  }
  Strided target = Strided::Dense(output);
  for (size_t i = 0; i < context.input_count(); ++i) {
    const TensorView part = context.input(i);
    if (part.count() == 0) continue;  // An empty input may have any shape.
    if (i > 0 || part.data() != output.data()) {
      CopyStrided(context, part.shape(), target, Strided::Dense(part));
    }
    target = target.Advanced(part.shape()[axis] * target.strides[axis]);
  }
}

void Split(const KernelContext& context) {
  const size_t axis = AxisOf(context);
  Strided source = Strided::Dense(context.input(0));
  for (size_t i = 0; i < context.output_count(); ++i) {
    const TensorView part = context.output(i);
    CopyStrided(context, part.shape(), Strided::Dense(part), source);
    source = source.Advanced(part.shape()[axis] * source.strides[axis]);
  }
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
  std::memcpy(context.output(0).data(), input.data(), input.bytes());
  Dims shape = input.shape();
  shape[batch] = 1;
  for (int64_t i = 0; i < input.shape()[batch]; ++i) {
    const int64_t length = shape[time] = context.Input<int64_t>(1)[i];
    Require(length >= 0 && length <= input.shape()[time], "the length ", length,
            " is out of range");
    const Strided target = Strided::Dense(context.output(0));
    Strided source = Strided::Dense(input).Advanced(i * target.strides[batch] +
                                                    (length - 1) * target.strides[time]);
    source.strides[time] *= -1;
    CopyStrided(context, shape, target.Advanced(i * target.strides[batch]), source);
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
