// Conveniences over upb's generated C code. Only the importer includes this.

#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "onnx-ml.upb.h"
#include "tenon/types.hpp"

namespace tenon::core {

using tenon::View;
inline std::string_view View(upb_StringView text) { return {text.data, text.size}; }

// A repeated field, as in `Repeated(onnx_GraphProto_node, graph)`.
template <class Item, class Message>
std::span<const Item> Repeated(const Item* (*field)(const Message*, size_t*),
                               const Message* message) {
  size_t size = 0;
  const Item* items = field(message, &size);
  return {items, size};
}

}  // namespace tenon::core
