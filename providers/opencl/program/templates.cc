#include "providers/opencl/program/templates.h"

namespace tenon::opencl {

Template ProductTemplate(const Tiles& tiles, const GemmTile& tile, const ProductForm& form) {
  Template kernel = {{"product", tiles.for_gpu ? "gemm_gpu" : "gemm_cpu"},
                     Define("TILE_ROWS", tile.rows) + Define("TILE_COLUMNS", tile.columns) +
                         Define("TILE_DEPTH", tile.depth) + Define("ROWS", tile.item_rows) +
                         Define("COLUMNS", tile.item_columns) +
                         Define("TRANSPOSE_A", form.transpose_a) +
                         Define("TRANSPOSE_B", form.transpose_b) +
                         Define("CONVOLUTION", !form.window.empty()) + form.window,
                     form.inputs,
                     tiles.GroupSize(tile)};
  if (!form.window.empty()) kernel.files.insert(kernel.files.begin(), "window");
  return kernel;
}

std::vector<Template> ProductTemplates(const Tiles& tiles, const ProductForm& form) {
  std::vector<Template> templates;
  templates.reserve(tiles.gemm.size());
  for (const std::vector<GemmTile>& choices : tiles.gemm) {
    templates.push_back(ProductTemplate(tiles, choices.front(), form));
  }
  return templates;
}

size_t ChooseTemplate(const Launcher& launcher, int64_t batch, const Product& product) {
  const Tiles& tiles = launcher.backend().tiles;
  for (size_t kernel = 0; kernel + 1 < tiles.gemm.size(); ++kernel) {
    const GemmTile& tile = tiles.gemm[kernel].front();
    const int64_t count = TileCount(tile, product);
    if (launcher.Fits(kernel) && batch * count >= static_cast<int64_t>(tiles.compute_units) &&
        int64_t{2} * product.rows * product.columns > count * tile.rows * tile.columns) {
      return kernel;
    }
  }
  return tiles.gemm.size() - 1;
}

}  // namespace tenon::opencl
