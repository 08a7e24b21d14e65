// The test that lets the text operators skip the rules of Unicode.

#pragma once

#include <cstdint>
#include <string_view>

namespace tenon::cpu {

inline bool IsAscii(std::string_view text) {
  uint8_t bits = 0;
  for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  return bits < 0x80;
}

}  // namespace tenon::cpu
