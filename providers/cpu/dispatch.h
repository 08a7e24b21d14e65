// Calls a template with the C++ type that matches an element type or an element size.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/types.hpp"

namespace tenon {
namespace cpu {

struct Float16 {
  uint16_t bits;
};
struct Bfloat16 {
  uint16_t bits;
};

}  // namespace cpu

template <>
inline constexpr ElementType kTypeOf<cpu::Float16> = kFloat16;
template <>
inline constexpr ElementType kTypeOf<cpu::Bfloat16> = kBfloat16;

namespace cpu {

template <TypeSet kTypes, class Body, class... Candidates>
bool DispatchAmong(ElementType type, const Body& body) {
  const auto attempt = [&]<class T>() {
    if constexpr (kTypes.contains(kTypeOf<T>)) {
      if (type == kTypeOf<T>) body.template operator()<T>();
    }
    return type == kTypeOf<T> && kTypes.contains(type);
  };
  return (attempt.template operator()<Candidates>() || ...);
}

// Calls `body<T>()` with the C++ type T of `type`. The body is instantiated only for the types in
// kTypes, and any other type is refused as unsupported.
template <TypeSet kTypes, class Body>
void Dispatch(ElementType type, const Body& body) {
  if (!DispatchAmong<kTypes, Body, float, int64_t, int32_t, bool, double, int8_t, uint8_t, int16_t,
                     uint16_t, uint32_t, uint64_t, Float16, Bfloat16, TenonString>(type, body)) {
    Fail(TENON_UNSUPPORTED, "no kernel for ", type);
  }
}

inline size_t SizeOf(ElementType type) { return Bits(type) / 8; }

// Calls `body<T>()` with an opaque type T of `size` bytes, for code that only copies elements.
template <class Body>
void DispatchSize(size_t size, const Body& body) {
  switch (size) {
    case 1:
      return body.template operator()<std::array<std::byte, 1>>();
    case 2:
      return body.template operator()<std::array<std::byte, 2>>();
    case 4:
      return body.template operator()<std::array<std::byte, 4>>();
    case 8:
      return body.template operator()<std::array<std::byte, 8>>();
    default:
      return body.template operator()<std::array<std::byte, 16>>();
  }
}

}  // namespace cpu
}  // namespace tenon
