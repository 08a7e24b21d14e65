#pragma once

#include <cstddef>
#include <memory>

namespace tenon::core {

// Memory straight from the system, which costs nothing until it is touched and goes back when the
// last owner lets go. Large blocks ask for huge pages, which spare page faults and TLB misses.
std::shared_ptr<void> AllocatePages(size_t bytes);

// Sets a part of that memory to zeros. Its whole huge pages go back to the system.
void ClearPages(std::byte* start, size_t bytes);

// Makes malloc give its free pages back to the system. By itself, malloc keeps every free page that
// lies below a block that is still in use.
void TrimHeap();

inline constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace tenon::core
