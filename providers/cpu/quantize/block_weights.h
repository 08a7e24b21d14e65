// Weights that stay at 2, 4 or 8 bits, with a scale for each block of a column. Each way in which
// a model spells such weights only has to copy its codes and scales into a BlockPanel.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/weights.h"
#include "providers/cpu/quantize/block_panel.h"

namespace tenon::cpu {

// One packed panel, which starts as all zeros. Its columns count from 0, and its rows through all
// its blocks.
struct BlockPanel {
  // Each of these is a row with an entry for each column.
  float* scales(int64_t block) const { return data + block * format.block_rows() * width; }
  float* zeros(int64_t block) const { return scales(block) + width; }
  uint32_t* words(int64_t block) const {
    return reinterpret_cast<uint32_t*>(scales(block) + format.header_rows() * width);
  }

  // Sets one row's code in each column.
  void SetRow(int64_t row, const uint8_t* codes) const;
  // Sets all codes of one column, from a byte for each.
  void SetColumn(int64_t column, const uint8_t* codes) const;
  // Sets all codes from the columns of `source`, which start `stride` bytes apart. Each is packed
  // as the words are, and has whole blocks. `stride` must be a multiple of 4.
  void CopyColumns(const void* source, int64_t stride) const;

  const BlockFormat& format;
  int64_t matrix;
  int64_t first_column;  // The index of the panel's first column in the matrix.
  int64_t columns;
  int64_t width;
  float* data;
};

struct BlockSource {
  BlockFormat format;
  int64_t depth;  // The elements in a row of A.
  int64_t columns;
  int64_t count = 1;  // The number of matrices.
  // For each packed row, the element of A that it multiplies, or -1 for padding. It may be empty
  // if the rows are in A's order, with padding only at the end.
  std::vector<int32_t> order{};
  // The node's inputs that `fill` reads, with the codes first. They may be absent.
  std::vector<size_t> inputs;
  // Names the way in which `fill` reads them, if the format and the sizes leave that open.
  std::string layout{};
};

// Calls `fill` for each panel, on all threads.
SharedWeights PackBlocks(const Packer& packer, BlockSource source,
                         absl::FunctionRef<void(const BlockPanel&)> fill);

}  // namespace tenon::cpu
