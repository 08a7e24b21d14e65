#include "providers/cpu/common/strided.h"

#include <algorithm>
#include <cstring>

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

template <class Element>
void CopyRow(const Row& row) {
  auto* target = row.at<Element>(0);
  const auto* source = row.at<Element>(1);
  if (row.steps[0] == 1 && row.steps[1] == 1) {
    std::memcpy(target, source, row.count * sizeof(Element));
  } else if (row.steps[0] == 1 && row.steps[1] == 0) {
    std::fill_n(target, row.count, Element(*source));
  } else {
    for (int64_t i = 0; i < row.count; ++i) target[i * row.steps[0]] = source[i * row.steps[1]];
  }
}

// Transposes in blocks that fit the cache. The target is contiguous along the last axis, and the
// source is contiguous along the axis `across`.
void CopyTransposing(const Context& context, const Walk& walk, size_t across, const Strided& target,
                     const Strided& source) {
  constexpr int64_t kBlockElements = 4096;
  const size_t last = walk.shape.size() - 1;
  const int64_t rows = walk.shape[across];
  const int64_t columns = walk.shape[last];
  const int64_t block_columns = std::min(columns, kBlockElements / std::min<int64_t>(rows, 64));
  const int64_t block_rows = kBlockElements / block_columns;
  Dims blocks = walk.shape;
  blocks[across] = CeilDiv(rows, block_rows);
  blocks[last] = CeilDiv(columns, block_columns);
  const Dims block_strides = Strides(blocks);
  ParallelItems(context, ElementCount(blocks), std::min(rows, block_rows) * block_columns,
                [&](int64_t block) {
                  const int64_t row = block / block_strides[across] % blocks[across];
                  const int64_t column = block % blocks[last];
                  const auto start = [&](const Strided& operand, Dims strides) {
                    strides[across] *= block_rows;
                    strides[last] *= block_columns;
                    return Address(operand, OffsetOf(block, blocks, strides));
                  };
                  TransposeWords(start(source, walk.strides[1]), walk.strides[1][last],
                                 start(target, walk.strides[0]), walk.strides[0][across],
                                 std::min(block_rows, rows - row * block_rows),
                                 std::min(block_columns, columns - column * block_columns));
                });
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

void CopyStrided(const Context& context, Shape shape, const Strided& target,
                 const Strided& source) {
  if (ElementCount(shape) == 0) return;
  const std::array operands = {target, source};
  const Walk walk(shape, operands);
  const size_t across = std::ranges::find(walk.strides[1], 1) - walk.strides[1].begin();
  if (target.element_size == 4 && walk.strides[0].back() == 1 && across + 1 < walk.shape.size()) {
    return CopyTransposing(context, walk, across, target, source);
  }
  DispatchSize(target.element_size,
               [&]<class Element> { ForEachRow(context, shape, operands, CopyRow<Element>); });
}

void Transpose(const Context& context, Shape shape, Shape order, size_t element_size,
               const void* source, void* target) {
  const Dims permuted = Permute(shape, order);
  CopyStrided(context, permuted, {target, element_size, Strides(permuted)},
              {source, element_size, Permute(Strides(shape), order)});
}

int64_t OffsetOf(int64_t index, Shape shape, Shape strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

}  // namespace tenon::cpu
