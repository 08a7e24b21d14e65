#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/base/memory_budget.h"
#include "core/compiler/import/proto.h"

namespace tenon::core {

// Owns decoded messages. Their strings and raw data stay where they are in the bytes.
class Decoder {
 public:
  // Returns null if the bytes are not a message of this layout.
  const upb_Message* Decode(std::span<const std::byte> bytes, const upb_MiniTable* layout);

  // The number of nodes in all the graphs and functions of the decoded model.
  size_t node_count() const { return node_count_; }

 private:
  // Counts the messages and checks the limits, without decoding. Returns false for invalid bytes.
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
