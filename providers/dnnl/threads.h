// Runs oneDNN with the session's thread count. CMake compiles threads_pool.cc or threads_openmp.cc,
// depending on the runtime that oneDNN was built with.

#pragma once

#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <tenon/provider.hpp>

namespace tenon::onednn {

// Sets oneDNN's thread count to the session's for the lifetime of this object. oneDNN divides the
// work when a primitive is created, so the count must be set by then. The setting applies only to
// the calling thread.
class ThreadCount {
 public:
  explicit ThreadCount(const Context& context);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

 private:
  int previous_count_;
};

// A oneDNN stream that lasts for one call from the host.
class Stream {
 public:
  Stream(const Context& context, const dnnl::engine& engine);

  dnnl::stream& get() { return stream_; }

 private:
  ThreadCount count_;
  std::shared_ptr<void> pool_;
  dnnl::stream stream_;
};

// Says whose threads oneDNN runs on, for the list of devices.
const char* ThreadsInUse();

}  // namespace tenon::onednn
