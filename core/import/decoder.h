#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/graph/memory_budget.h"
#include "core/import/proto.h"

namespace tenon::core {

// Owns decoded messages. Their strings and raw data stay where they are in the bytes.
class Decoder {
 public:
  // Null if the bytes are no such message.
  const upb_Message* Decode(std::span<const std::byte> bytes, const upb_MiniTable* layout);

  // In all graphs and functions.
  size_t node_count() const { return node_count_; }

 private:
  bool Survey(std::string_view bytes, const upb_MiniTable* layout, int depth);

  size_t node_count_ = 0;
  size_t message_count_ = 0;
  Charge charge_;
  std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena_{upb_Arena_New(), upb_Arena_Free};
};

// The layout of the message that a field holds, or null.
inline const upb_MiniTable* LayoutOfField(const upb_MiniTable* layout, uint32_t number) {
  const upb_MiniTableField* field = upb_MiniTable_FindFieldByNumber(layout, number);
  return field != nullptr ? upb_MiniTable_SubMessage(field) : nullptr;
}

}  // namespace tenon::core
