// Reuses device buffers within a session.

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "providers/opencl/device/discovery.h"

namespace tenon::opencl {

// All work of a session goes through one in-order queue. So a buffer can be handed out again as
// soon as the last command that uses it is enqueued, without waiting for the device.
class BufferPool {
 public:
  struct Return {
    void operator()(cl_mem buffer) const { pool->GiveBack(buffer); }
    BufferPool* pool;
  };
  using Lease = std::unique_ptr<std::remove_pointer_t<cl_mem>, Return>;

  BufferPool(cl_context context, const Device& device) : context_(context), device_(device) {}

  // Lends a buffer of at least this size. The lease is null if the size is zero.
  Lease Take(size_t bytes);
  void GiveBack(cl_mem buffer) noexcept;

 private:
  // Keyed by size in bytes.
  using Entries = std::multimap<size_t, Owner<cl_mem, clReleaseMemObject>>;

  Entries::node_type Create(size_t bytes);
  void Drop(Entries::iterator entry);

  cl_context context_;
  const Device& device_;
  std::mutex mutex_;
  uint64_t total_bytes_ = 0;
  Entries idle_;
  // A leased buffer keeps its node of `idle_`, so that GiveBack needs no allocation and cannot
  // fail.
  std::unordered_map<cl_mem, Entries::node_type> leased_;
};

}  // namespace tenon::opencl
