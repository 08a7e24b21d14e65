#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "providers/opencl/device/discovery.h"

namespace tenon::opencl {

// A session's buffers. All its work goes through one in-order queue, so a buffer can be handed out
// again as soon as the last command that uses it is in the queue.
class BufferPool {
 public:
  struct Return {
    void operator()(cl_mem buffer) const { pool->GiveBack(buffer); }
    BufferPool* pool;
  };
  using Lease = std::unique_ptr<std::remove_pointer_t<cl_mem>, Return>;

  BufferPool(cl_context context, const Device& device) : context_(context), device_(device) {}

  // Null for no bytes.
  Lease Take(size_t bytes);
  void GiveBack(cl_mem buffer) noexcept;

 private:
  using Entries = std::multimap<size_t, Owner<cl_mem, clReleaseMemObject>>;  // By size.

  Entries::node_type Create(size_t bytes);
  void Drop(Entries::iterator entry);

  cl_context context_;
  const Device& device_;
  std::mutex mutex_;
  uint64_t total_bytes_ = 0;
  Entries idle_;
  std::unordered_map<cl_mem, Entries::node_type> leased_;  // So that giving back cannot fail.
};

}  // namespace tenon::opencl
