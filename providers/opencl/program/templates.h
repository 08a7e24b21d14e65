// Sets up and launches the kernel templates that several operators share: the strided copy
// (copy.cl), the kernels over rows (rows.cl), and the GEMM (product.cl).

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// The template of copy.cl, reading the node's input with this index.
inline Template CopyTemplate(const Tiles& tiles, size_t input) {
  return {{"copy"}, "", {input}, tiles.group_size};
}

// A producer that fills an output in row-major order. `source(node)` says where in the input each
// element comes from.
inline Producer Copy(const Tiles& tiles, size_t input, size_t output,
                     std::function<Walk(const NodeView&)> source) {
  return {{CopyTemplate(tiles, input)}, [output, source = std::move(source)](const Launcher& node) {
            node.LaunchItems(0, node.output(output).count(), source(node), Walk());
          }};
}

// A producer that broadcasts a node's first input to the shape of its output.
inline Producer BroadcastingCopy(const Tiles& tiles) {
  return Copy(tiles, 0, 0, [](const NodeView& node) {
    return Walk::Broadcasting(node.input(0).shape(), node.output(0).shape());
  });
}

// Makes the templates of a kernel that is built on rows.cl. The first gives each row to one
// work-item, which suits short rows. A GPU gets a second, which gives each row to a work-group.
inline std::vector<Template> RowTemplates(const Tiles& tiles, std::string_view file,
                                          const std::string& defines,
                                          const std::vector<size_t>& inputs) {
  // There are far fewer rows than elements, so small work-groups are needed to reach every compute
  // unit.
  std::vector<Template> templates = {
      {{"rows", file}, Define("LANES", 1) + defines, inputs, tiles.lanes}};
  if (tiles.lanes > 1) {
    templates.push_back(
        {{"rows", file}, Define("LANES", tiles.lanes) + defines, inputs, tiles.lanes});
  }
  return templates;
}

// Launches whichever template of RowTemplates suits rows of this size.
template <class... Parameters>
void LaunchRows(const Launcher& launcher, int64_t rows, int64_t size,
                const Parameters&... parameters) {
  const auto lanes = static_cast<int64_t>(launcher.backend().tiles.lanes);
  if (lanes > 1 && 2 * size > lanes && launcher.Fits(1)) {
    launcher.LaunchGroups(1, rows, ToInt32(rows), ToInt32(size), parameters...);
  } else {
    launcher.LaunchItems(0, rows, ToInt32(size), parameters...);
  }
}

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
