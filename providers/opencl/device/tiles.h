// Chooses the sizes of GEMM tiles and work-groups for a device.

#pragma once

#include <cstddef>
#include <vector>

#include "providers/opencl/device/discovery.h"

namespace tenon::opencl {

// The block of a matrix product that one work-group computes.
struct GemmTile {
  int rows;
  int columns;
  int depth;  // How many terms of each sum one step adds.
  // On a GPU, each work-item keeps item_rows x item_columns sums in registers. On a CPU, the
  // micro-kernel has item_rows rows, and item_columns is the width of a vector.
  int item_rows;
  int item_columns;
};

struct Tiles {
  Tiles(const Device& device, bool for_gpu);

  size_t GroupSize(const GemmTile& tile) const;

  bool for_gpu;
  size_t compute_units;
  size_t local_bytes;
  size_t group_size;  // For kernels that have one work-item for each element.
  size_t lanes;       // How many work-items share a long row in a reduction.
  size_t queries;     // How many queries one work-group of the attention kernel has.
  // Lists of the GEMM tiles that fit the device. The first tile of each list is used, and the rest
  // are candidates for tuning. A GPU has a second list of small tiles, for products that are too
  // small to keep it busy with large ones.
  std::vector<std::vector<GemmTile>> gemm;
};

}  // namespace tenon::opencl
