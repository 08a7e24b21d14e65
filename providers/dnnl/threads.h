// Running oneDNN on the session's threads.

#pragma once

#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <tenon/provider.hpp>

namespace tenon::onednn {

// Has oneDNN divide work for the session's thread count, which it does when a primitive is made.
// The setting belongs to the calling thread, and is put back afterwards.
class ThreadCount {
 public:
  explicit ThreadCount(const Context& context);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

 private:
  int before_;
};

// A stream for the length of one call from the host.
class Stream {
 public:
  Stream(const Context& context, const dnnl::engine& engine);

  dnnl::stream& get() { return stream_; }

 private:
  ThreadCount count_;
  std::shared_ptr<void> pool_;
  dnnl::stream stream_;
};

// Whose threads those are, in words.
const char* ThreadsInUse();

}  // namespace tenon::onednn
