// Launching the GEMM, for matrices and for convolutions.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// Mirrors the struct Product in product.cl.
struct Product {
  int32_t rows;
  int32_t columns;
  int32_t depth;
  float alpha = 1;
  float beta = 1;
  Walk a{};
  Walk b{};
  Walk d{};
};

// The facts about a product that are compiled into its kernel.
struct ProductForm {
  std::vector<size_t> inputs;  // The indices of the node's inputs that are A, B and D.
  bool transpose_a = false;
  bool transpose_b = false;
  std::string window{};  // For a convolution, the macro definitions that window.cl needs.
};

Template ProductTemplate(const Tiles& tiles, const GemmTile& tile, const ProductForm& form);
// Makes a template for the first tile of each list in Tiles::gemm.
std::vector<Template> ProductTemplates(const Tiles& tiles, const ProductForm& form);

inline int64_t TileCount(const GemmTile& tile, const Product& product) {
  return CeilDiv(product.rows, tile.rows) * CeilDiv(product.columns, tile.columns);
}

// Chooses among the templates of ProductTemplates. Takes the first whose tiles are mostly full and
// numerous enough for all compute units, or else the last.
size_t ChooseTemplate(const Launcher& launcher, int64_t batch, const Product& product);

template <class... Window>
void LaunchProduct(const Launcher& launcher, int64_t batch, const Product& product,
                   const Window&... window) {
  const size_t kernel = ChooseTemplate(launcher, batch, product);
  const GemmTile& tile = launcher.backend().tiles.gemm[kernel].front();
  launcher.LaunchGroups(kernel, batch * TileCount(tile, product), product, window...);
}

}  // namespace tenon::opencl
