// The sizes of tiles and work-groups.

#pragma once

#include <cstddef>
#include <vector>

#include "providers/opencl/device/discovery.h"

namespace tenon::opencl {

// The part of a product that one work-group computes.
struct GemmTile {
  int rows;
  int columns;
  int depth;  // Of one step.
  int item_rows;
  int item_columns;  // On a processor, in one vector.
};

struct Tiles {
  Tiles(const Device& device, bool for_gpu);

  size_t GroupSize(const GemmTile& tile) const;

  bool for_gpu;
  size_t compute_units;
  size_t local_bytes;
  size_t group_size;  // For kernels with one work-item for each element.
  size_t lanes;       // The work-items that share a long row.
  size_t queries;     // In one group of the attention kernel.
  // Each list has the tiles that the device has room for, with the one in use first. A GPU's second
  // list is for products that would not fill it with the first.
  std::vector<std::vector<GemmTile>> gemm;
};

}  // namespace tenon::opencl
