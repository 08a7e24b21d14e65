#include "providers/cpu/common/strided.h"

#include <algorithm>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/dispatch.h"

namespace tenon::cpu {
namespace {

// The shape and strides of an iteration, simplified: axes of size 1 are dropped, and two adjacent
// axes are merged if every operand is contiguous across them.
struct Walk {
  Walk(Shape full, std::span<const Strided> operands) {
    for (size_t axis = 0; axis < full.size(); ++axis) {
      if (full[axis] == 1) continue;
      bool merges = !shape.empty();
      for (size_t i = 0; merges && i < operands.size(); ++i) {
        merges = strides[i].back() == operands[i].strides[axis] * full[axis];
      }
      if (!merges) AddAxis(operands.size());
      shape.back() *= full[axis];
      for (size_t i = 0; i < operands.size(); ++i) strides[i].back() = operands[i].strides[axis];
    }
    if (shape.empty()) AddAxis(operands.size());
  }

  void AddAxis(size_t operands) {
    shape.push_back(1);
    for (size_t i = 0; i < operands; ++i) strides[i].push_back(0);
  }

  Dims shape;
  std::array<Dims, Row::kMaxOperands> strides;
};

void* Address(const Strided& operand, int64_t offset) {
  return const_cast<std::byte*>(static_cast<const std::byte*>(operand.data)) +
         offset * static_cast<int64_t>(operand.element_size);
}

void WalkRange(const Walk& walk, std::span<const Strided> operands, int64_t begin, int64_t end,
               absl::FunctionRef<void(const Row&)> body) {
  const size_t last = walk.shape.size() - 1;
  Dims position = walk.shape;
  for (int64_t axis = static_cast<int64_t>(last), rest = begin; axis >= 0; --axis) {
    position[axis] = rest % walk.shape[axis];
    rest /= walk.shape[axis];
  }
  Row row = {};
  for (; begin < end; begin += row.count) {
    row.count = std::min(walk.shape[last] - position[last], end - begin);
    for (size_t i = 0; i < operands.size(); ++i) {
      int64_t offset = 0;
      for (size_t axis = 0; axis <= last; ++axis) offset += position[axis] * walk.strides[i][axis];
      row.data[i] = Address(operands[i], offset);
      row.steps[i] = walk.strides[i][last];
    }
    body(row);
    position[last] = 0;
    for (size_t axis = last; axis-- > 0; position[axis] = 0) {
      if (++position[axis] < walk.shape[axis]) break;
    }
  }
}

}  // namespace

Strided Strided::Broadcast(TensorView tensor, size_t rank) {
  return {tensor.data(), SizeOf(tensor.type()), BroadcastStrides(tensor.shape(), rank)};
}

Strided Strided::Dense(TensorView tensor) {
  return {tensor.data(), SizeOf(tensor.type()), Strides(tensor.extents())};
}

void ForEachRow(const Context& context, Shape shape, std::span<const Strided> operands,
                absl::FunctionRef<void(const Row&)> body) {
  const Walk walk(shape, operands);
  ParallelRanges(context, ElementCount(shape), 1,
                 [&](int64_t begin, int64_t end) { WalkRange(walk, operands, begin, end, body); });
}

int64_t OffsetOf(int64_t index, Shape shape, Shape strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

}  // namespace tenon::cpu
