#include "providers/opencl/device/buffer_pool.h"

#include <iterator>
#include <tenon/types.hpp>
#include <utility>

namespace tenon::opencl {

BufferPool::Lease BufferPool::Take(size_t bytes) {
  if (bytes == 0) return {nullptr, {this}};
  const std::scoped_lock lock(mutex_);
  const auto fit = idle_.lower_bound(bytes);
  Entries::node_type entry = fit != idle_.end() ? idle_.extract(fit) : Create(bytes);
  cl_mem buffer = entry.mapped().get();
  leased_.emplace(buffer, std::move(entry));
  return {buffer, {this}};
}

void BufferPool::GiveBack(cl_mem buffer) noexcept {
  const std::scoped_lock lock(mutex_);
  idle_.insert(std::move(leased_.extract(buffer).mapped()));
}

// Creates a buffer, after freeing the largest idle one, which was too small. The pool therefore
// never holds more buffers than were once in use at the same time.
BufferPool::Entries::node_type BufferPool::Create(size_t bytes) {
  if (!idle_.empty()) Drop(std::prev(idle_.end()));
  const auto fits = [&] { return total_bytes_ + bytes <= device_.memory_bytes; };
  while (!fits() && !idle_.empty()) Drop(idle_.begin());
  // Check the limits here, because drivers allocate at first use, and some then abort the process.
  if (bytes > device_.buffer_bytes || !fits()) {
    Fail(TENON_OUT_OF_MEMORY, "the device is out of memory: ", bytes, " bytes are needed, with ",
         total_bytes_, " of its ", device_.memory_bytes, " in use and at most ",
         device_.buffer_bytes, " in one buffer");
  }
  Entries::mapped_type buffer(CreateChecked("allocate a buffer", clCreateBuffer, context_,
                                            CL_MEM_READ_WRITE, bytes, nullptr));
  const auto entry = idle_.emplace(bytes, std::move(buffer));
  total_bytes_ += bytes;
  return idle_.extract(entry);
}

void BufferPool::Drop(Entries::iterator entry) {
  total_bytes_ -= entry->first;
  idle_.erase(entry);
}

}  // namespace tenon::opencl
