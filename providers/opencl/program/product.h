// Launching the GEMM, for matrices and for convolutions.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// The Product of product.cl.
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

struct ProductForm {
  std::vector<size_t> inputs;  // The node's inputs that are A, B and D.
  bool turned_a = false;
  bool turned_b = false;
  std::string window{};  // The defines of a convolution's window.
};

Template ProductTemplate(const Tiles& tiles, const GemmTile& tile, const ProductForm& form);
// One for each tile in use.
std::vector<Template> ProductTemplates(const Tiles& tiles, const ProductForm& form);

inline int64_t TileCount(const GemmTile& tile, const Product& product) {
  return CeilDiv(product.rows, tile.rows) * CeilDiv(product.columns, tile.columns);
}

// The first of those templates whose tiles keep the device busy and are mostly full.
size_t ChooseTemplate(const Launcher& launcher, int64_t batch, const Product& product);

template <class... Window>
void LaunchProduct(const Launcher& launcher, int64_t batch, const Product& product,
                   const Window&... window) {
  const size_t kernel = ChooseTemplate(launcher, batch, product);
  const GemmTile& tile = launcher.backend().tiles.gemm[kernel].front();
  launcher.LaunchGroups(kernel, batch * TileCount(tile, product), product, window...);
}

}  // namespace tenon::opencl
