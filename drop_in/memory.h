#pragma once

#include <memory>
#include <string>

#include "drop_in/entry.h"

// Describes a kind of memory. Programs may describe a GPU's, but values only ever lie in the
// host's.
struct OrtMemoryInfo {
  friend bool operator==(const OrtMemoryInfo&, const OrtMemoryInfo&) = default;

  std::string name = "Cpu";
  OrtAllocatorType allocator_type = OrtDeviceAllocator;
  int id = 0;
  OrtMemType type = OrtMemTypeDefault;
  OrtMemoryInfoDeviceType device = OrtMemoryInfoDeviceType_CPU;
  OrtDeviceMemoryType device_memory = OrtDeviceMemoryType_DEFAULT;
  uint32_t vendor = 0;
};

namespace tenon::drop_in {

const OrtMemoryInfo& HostMemory();
// Refuses memory that the processor cannot read.
void RequireOnHost(const OrtMemoryInfo& memory);

// Every allocator that the library hands out is this one, so releasing it does nothing.
OrtAllocator& HostAllocator();

// Memory from a caller's allocator, which goes back there unless the caller gets it by release().
struct Deallocator {
  void operator()(void* memory) const { allocator->Free(allocator, memory); }
  OrtAllocator* allocator;
};
template <class Item>
using Allocated = std::unique_ptr<Item[], Deallocator>;

// Returns null for no items.
template <class Item>
Allocated<Item> AllocateArray(OrtAllocator& allocator, size_t count) {
  void* memory = count > 0 ? allocator.Alloc(&allocator, count * sizeof(Item)) : nullptr;
  if (count > 0 && memory == nullptr) Fail(TENON_OUT_OF_MEMORY, "the allocator has no memory");
  return {static_cast<Item*>(memory), {&allocator}};
}

Allocated<char> CopyText(std::string_view text, OrtAllocator& allocator);

// An array of texts, each of which the caller frees, like the array itself.
char** CopyTexts(std::span<const std::string_view> texts, OrtAllocator& allocator);

}  // namespace tenon::drop_in
