#pragma once

#include <algorithm>
#include <cstring>

namespace tenon::core {

// Copies a struct that was built against any version of the C headers. Fields that it lacks are
// zero, and fields that this version lacks are ignored.
template <class Struct>
Struct ReadSized(const void* source, size_t size) {
  Struct result = {};
  std::memcpy(&result, source, std::min(size, sizeof(Struct)));
  return result;
}

// For a struct that starts with its size. Null reads as all zeros.
template <class Struct>
Struct ReadSized(const Struct* source) {
  return source != nullptr ? ReadSized<Struct>(source, source->size) : Struct{};
}

}  // namespace tenon::core
