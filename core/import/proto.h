// Conveniences over upb's generated C code. Only the importer includes this.

#pragma once

#include <cstddef>
#include <memory>
#include <new>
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

// Owns decoded messages. Their strings and raw data stay where they are in the bytes.
class Decoder {
 public:
  Decoder() {
    if (!arena_) throw std::bad_alloc();
  }

  // Null if the bytes are no such message.
  template <class Message>
  const Message* Decode(Message* (*parse)(const char*, size_t, const upb_ExtensionRegistry*, int,
                                          upb_Arena*),
                        std::span<const std::byte> bytes) {
    if (bytes.size() > INT32_MAX) {
      Fail(TENON_INVALID_MODEL, "this is past protobuf's limit of 2 GB; larger models keep their ",
           "weights as external data");
    }
    return parse(reinterpret_cast<const char*>(bytes.data()), bytes.size(), nullptr,
                 kUpb_DecodeOption_AliasString, arena_.get());
  }

 private:
  std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena_{upb_Arena_New(), upb_Arena_Free};
};

}  // namespace tenon::core
