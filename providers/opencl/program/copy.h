#pragma once

#include <cstddef>
#include <functional>
#include <utility>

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

}  // namespace tenon::opencl
