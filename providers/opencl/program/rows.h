// Kernels over rows.cl. On a GPU each comes twice: a work-item takes a short row, and a group a
// long one.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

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

}  // namespace tenon::opencl
