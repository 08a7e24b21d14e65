#include "providers/opencl/device/tiles.h"

#include <algorithm>
#include <bit>
#include <tenon/types.hpp>

namespace tenon::opencl {
namespace {

// With 8 x 8 sums, a work-item does 16 multiplications for each float4 that it reads from local
// memory, which keeps a desktop GPU's arithmetic units busy. Mobile GPUs have only enough registers
// for 4 x 4 sums.
constexpr GemmTile kLargeTiles[] = {{128, 128, 8, 8, 8}, {128, 64, 8, 8, 4}, {128, 128, 16, 8, 8},
                                    {64, 64, 16, 8, 4},  {64, 64, 16, 4, 4}, {64, 64, 8, 8, 8}};
constexpr GemmTile kSmallTiles[] = {
    {32, 32, 16, 4, 4}, {32, 32, 32, 4, 4}, {32, 64, 16, 4, 4}, {16, 16, 8, 4, 4}, {4, 4, 4, 4, 4}};

// The tiles for a CPU device. Six rows of sums take 24 of AVX-512's 32 vector registers, or 12 of
// 16 elsewhere, which leaves a few for the operands. A packed panel of B takes 32 kB, so that it
// stays in the L1 cache while the tile's rows pass over it.
std::vector<GemmTile> ProcessorTiles(size_t vector_floats) {
  const int floats = vector_floats >= 16 ? 16 : vector_floats >= 8 ? 8 : 4;
  const int columns = floats == 16 ? 64 : 2 * floats;
  const int depth = 8192 / columns;
  return {{192, columns, depth, 6, floats},
          {96, columns, depth, 6, floats},
          {384, columns, depth / 2, 6, floats},
          {384, columns, 2 * depth, 6, floats},
          {192, 3 * floats, depth, 4, floats}};
}

}  // namespace

Tiles::Tiles(const Device& device, bool for_gpu)
    : for_gpu(for_gpu), compute_units(device.compute_units), local_bytes(device.local_bytes) {
  const auto at_most = [&](size_t size) {
    return std::bit_floor(std::min(size, device.group_limit));
  };
  group_size = at_most(128);
  lanes = at_most(for_gpu ? 64 : 1);
  queries = at_most(for_gpu ? 32 : 8);
  if (!for_gpu) {
    gemm = {ProcessorTiles(device.vector_floats)};
    return;
  }
  for (const std::span<const GemmTile> choices :
       {std::span<const GemmTile>(kLargeTiles), std::span<const GemmTile>(kSmallTiles)}) {
    std::vector<GemmTile> fitting;
    std::ranges::copy_if(choices, std::back_inserter(fitting), [&](const GemmTile& tile) {
      return GroupSize(tile) <= device.group_limit &&
             2 * sizeof(float) * tile.depth * (tile.rows + tile.columns + 8) <= local_bytes;
    });
    if (!fitting.empty()) gemm.push_back(fitting);
  }
  Require(!gemm.empty(), "the device has only ", local_bytes, " bytes of local memory");
}

size_t Tiles::GroupSize(const GemmTile& tile) const {
  return for_gpu ? size_t{1} * (tile.rows / tile.item_rows) * (tile.columns / tile.item_columns)
                 : 1;
}

}  // namespace tenon::opencl
