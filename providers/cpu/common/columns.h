// Copies tables column by column. Nearly every copy is one of these, or a loop over them:
//
//   Concat or Split        a column for each part
//   HWC to CHW             three columns, each from every third element into a plane
//   Slice with a step      one column
//   Expand [n, 1] to 4     four columns with the same source
//
// Narrow columns are copied together by shuffling vectors.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "providers/cpu/common/shuffles.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// In each row, `bytes` contiguous bytes to copy. The steps lead from one row to the next, in bytes.
// No two targets of a copy may overlap, and none may overlap a source.
struct Column {
  std::byte* target;
  int64_t target_step;
  const std::byte* source;
  int64_t source_step;
  int64_t bytes;
};

// A copy of columns that is planned once, and can then run at several offsets and on any thread.
class ColumnCopy {
 public:
  // The copy will run `runs` times over `rows` rows. It refers to `columns`, none of which is
  // empty.
  ColumnCopy(const Context& context, std::span<const Column> columns, int64_t rows, int64_t runs);

  // What a row costs, for ParallelRanges.
  int64_t cost() const { return CeilDiv(row_bytes_, 4); }
  // Copies the rows from `begin` up to `end`, with offsets added to all targets and to all sources.
  void Run(int64_t target_offset, int64_t source_offset, int64_t begin, int64_t end) const;

 private:
  std::span<const Column> columns_;
  int64_t row_bytes_ = 0;
  int64_t block_rows_;
  Shuffle shuffle_;  // Its `run` is null if the columns are copied one at a time.
};

// Copies on all threads. No column may be empty.
void CopyColumns(const Context& context, std::span<const Column> columns, int64_t rows);

// Transposes matrices that fit the cache on the calling thread. The elements may have any size.
void TransposeBlock(Isa isa, int64_t element_size, const Transposition& task);

}  // namespace tenon::cpu
