#include "providers/cpu/matmul/sparse_formats.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

namespace tenon::cpu {
namespace {

float ElementOf(const void* dense, int64_t index) {
  float value = 0;
  std::memcpy(&value, static_cast<const char*>(dense) + index * sizeof(float), sizeof(float));
  return value;
}

// Lists the block columns that hold any element, for one row of blocks at a time.
class BlockFinder {
 public:
  BlockFinder(const SparseMatrix& s, BlockShape block)
      : s_(s),
        height_(block.rows),
        shift_(std::countr_zero(static_cast<uint64_t>(block.columns))),
        seen_in_(CeilDiv(s.columns, block.columns), -1),
        found_(seen_in_.size() + 1) {}

  std::span<int32_t> Find(int64_t first_row) {
    size_t count = 0;
    const int64_t end = s_.offsets[std::min(first_row + height_, s_.rows)];
    for (int64_t e = s_.offsets[first_row]; e < end; ++e) {
      const int32_t block = s_.indices[e] >> shift_;
      found_[count] = block;
      count += std::exchange(seen_in_[block], first_row) != first_row ? 1 : 0;
    }
    return std::span(found_).first(count);
  }

 private:
  const SparseMatrix& s_;
  int64_t height_;
  int shift_;
  std::vector<int64_t> seen_in_;
  std::vector<int32_t> found_;
};

}  // namespace

int64_t CountNonZeros(const void* dense, int64_t count) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    found += std::bit_cast<uint32_t>(ElementOf(dense, i)) << 1 != 0 ? 1 : 0;
  }
  return found;
}

OwnedSparse FromDense(const void* dense, int64_t rows, int64_t columns, int64_t non_zeros) {
  OwnedSparse s = {rows,
                   columns,
                   {},
                   {0},
                   std::vector<int32_t>(non_zeros + 1),
                   std::vector<float>(non_zeros + 1)};
  int32_t next = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (int32_t column = 0; column < columns; ++column) {
      const float value = ElementOf(dense, row * columns + column);
      s.indices[next] = column;
      s.values[next] = value;
      next += std::bit_cast<uint32_t>(value) << 1 != 0 ? 1 : 0;
    }
    s.offsets.push_back(next);
  }
  s.indices.pop_back();
  s.values.pop_back();
  return s;
}

OwnedSparse FromPositions(std::span<const float> values, std::span<const int64_t> positions,
                          int64_t rows, int64_t columns) {
  OwnedSparse s = {rows, columns, {}, std::vector<int32_t>(rows + 1)};
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == 0) continue;
    ++s.offsets[positions[i] / columns + 1];
    s.indices.push_back(static_cast<int32_t>(positions[i] % columns));
    s.values.push_back(values[i]);
  }
  std::partial_sum(s.offsets.begin(), s.offsets.end(), s.offsets.begin());
  return s;
}

OwnedSparse Transposed(const SparseMatrix& s, int64_t count) {
  const int64_t side = s.block.rows;
  const int64_t size = s.blocks() * s.block.size();
  OwnedSparse t = {s.columns,
                   s.rows,
                   s.block,
                   std::vector<int32_t>(s.block_columns() + 1),
                   std::vector<int32_t>(s.blocks()),
                   std::vector<float>(count * size)};
  for (const int32_t index : std::span(s.indices, s.blocks())) ++t.offsets[index + 1];
  std::partial_sum(t.offsets.begin(), t.offsets.end(), t.offsets.begin());
  std::vector<int32_t> next = t.offsets;
  for (int32_t row = 0; row < s.block_rows(); ++row) {
    for (int64_t e = s.offsets[row]; e < s.offsets[row + 1]; ++e) {
      const int64_t place = next[s.indices[e]]++;
      t.indices[place] = row;
      for (int64_t matrix = 0; matrix < count; ++matrix) {
        const float* from = s.values + matrix * size + e * side * side;
        float* to = t.values.data() + matrix * size + place * side * side;
        for (int64_t i = 0; i < side; ++i) {
          for (int64_t j = 0; j < side; ++j) *to++ = from[j * side + i];
        }
      }
    }
  }
  return t;
}

int64_t CountBlocks(const SparseMatrix& s, BlockShape block) {
  BlockFinder finder(s, block);
  int64_t count = 0;
  for (int64_t row = 0; row < s.rows; row += block.rows) count += std::ssize(finder.Find(row));
  return count;
}

OwnedSparse InBlocks(const SparseMatrix& s, BlockShape block) {
  OwnedSparse result = {s.rows, s.columns, block, {0}};
  BlockFinder finder(s, block);
  std::vector<int64_t> places(CeilDiv(s.columns, block.columns));
  for (int64_t first = 0; first < s.rows; first += block.rows) {
    const std::span<int32_t> found = finder.Find(first);
    std::ranges::sort(found);
    for (const int32_t index : found) {
      places[index] = std::ssize(result.indices) * block.size();
      result.indices.push_back(index);
    }
    result.offsets.push_back(static_cast<int32_t>(result.indices.size()));
    result.values.resize(result.indices.size() * block.size());
    for (int64_t row = first; row < std::min(first + block.rows, s.rows); ++row) {
      for (int64_t e = s.offsets[row]; e < s.offsets[row + 1]; ++e) {
        const auto [which, within] = std::div(s.indices[e], static_cast<int32_t>(block.columns));
        result.values[places[which] + (row - first) * block.columns + within] = s.values[e];
      }
    }
  }
  return result;
}

}  // namespace tenon::cpu
