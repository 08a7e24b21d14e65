// The vector code of copies: shuffles that follow a table, and transposes. No pointer needs to be
// aligned, and all offsets and strides count bytes.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "providers/cpu/common/cursor.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

// Copies a few rows at a time. It loads some vectors, and stores others whose lanes it picks from
// those. The same code thus interleaves, separates, reverses, repeats and skips elements of any
// size.
struct Shuffle {
  static constexpr int kMostLoads = 4;
  static constexpr int kMostTables = 16;
  static constexpr int kMostVectorBytes = 64;

  // Where a vector lies for the first rows, and how far it moves for each row.
  struct Access {
    std::byte* address;
    int64_t step;
  };

  // Copies the rows from `begin` up to `end`, which must be at least `rows` rows. The offsets are
  // added to all addresses.
  using Function = void (*)(const Shuffle& shuffle, int64_t target_offset, int64_t source_offset,
                            int64_t begin, int64_t end);

  Function run = nullptr;
  int64_t rows = 0;
  int lane_bytes = 0;    // 1 or 4.
  int target_count = 0;  // How many separate ranges of memory the stores fill.
  int load_count = 0;
  int store_count = 0;
  std::array<Access, kMostLoads> loads;
  std::array<Access, kMostTables> stores;
  // Table s * load_count + l tells each lane of store s which lane of load l to take. It has -1
  // where another load gives the lane.
  alignas(kMostVectorBytes) int8_t tables[kMostTables][kMostVectorBytes];
};

// The size of the vectors within which lanes of this size can be shuffled, or 0 if there are none.
int ShuffleBytes(Isa isa, int lane_bytes);

// Returns the function that runs a shuffle.
Shuffle::Function ShuffleFunction(Isa isa, const Shuffle& shuffle);

// The task target[i][j] = source[j][i], for `rows` values of i and `columns` values of j.
struct Transposition {
  std::byte* target;
  int64_t target_stride;
  const std::byte* source;
  int64_t source_stride;
  int64_t rows;
  int64_t columns;
  CopyAxis matrices = {1, 0, 0};  // The same is done for each position of this axis.
};

// These transpose in square tiles, on the calling thread. They do nothing and return false if there
// is no tile for the size of the elements, or if none fits the matrix.
bool TransposeInTiles(Isa isa, int64_t element_size, const Transposition& task);
// This serves elements of four bytes with the baseline instruction set.
bool TransposeInTiles(const Transposition& task);

}  // namespace tenon::cpu
