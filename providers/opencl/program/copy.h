#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

inline Template CopyTemplate(const Tiles& tiles, size_t input) {
  return {{"copy"}, "", {input}, tiles.group_size};
}

// Fills an output, in order, from where `source(node)` walks in an input.
inline Producer Copy(const Tiles& tiles, size_t input, size_t output,
                     std::function<Walk(const NodeView&)> source) {
  return {{CopyTemplate(tiles, input)}, [output, source = std::move(source)](const Launcher& node) {
            node.LaunchItems(0, node.output(output).count(), source(node), Walk());
          }};
}

inline Producer BroadcastingCopy(const Tiles& tiles) {
  return Copy(tiles, 0, 0, [](const NodeView& node) {
    return Walk::Broadcasting(node.input(0).shape(), node.output(0).shape());
  });
}

}  // namespace tenon::opencl
