// Implements threads.h for a oneDNN with the threadpool runtime, which starts no threads and runs
// its tasks on the host's pool.

#include <functional>
#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <utility>

#include "providers/dnnl/threads.h"

namespace tenon::onednn {
namespace {

thread_local bool is_in_task = false;

class HostPool : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit HostPool(const Context& context) : context_(context) {}

  int get_num_threads() const override { return context_.threads(); }
  bool get_in_parallel() const override { return is_in_task; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    context_.ParallelFor(count, [&](int64_t index, int) {
      const Marker marker;
      task(static_cast<int>(index), count);
    });
  }

 private:
  struct Marker {
    ~Marker() { is_in_task = before; }
    bool before = std::exchange(is_in_task, true);
  };

  Context context_;
};

}  // namespace

ThreadCount::ThreadCount(const Context& context) {
  dnnl_threadpool_interop_get_max_concurrency(&previous_count_);
  dnnl_threadpool_interop_set_max_concurrency(context.threads());
}

ThreadCount::~ThreadCount() { dnnl_threadpool_interop_set_max_concurrency(previous_count_); }

Stream::Stream(const Context& context, const dnnl::engine& engine) : count_(context) {
  const auto pool = std::make_shared<HostPool>(context);
  pool_ = pool;
  stream_ = engine.get_kind() == dnnl::engine::kind::cpu
                ? dnnl::threadpool_interop::make_stream(engine, pool.get())
                : dnnl::stream(engine);
}

const char* ThreadsInUse() { return "the session's threads"; }

}  // namespace tenon::onednn
