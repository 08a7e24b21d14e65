// For a oneDNN with the OpenMP runtime, which gets as many threads of its own as the session has.

#include "providers/dnnl/threads.h"

// Each compiler has its own omp.h, but these two are the same in every runtime.
extern "C" int omp_get_max_threads();            // NOLINT(readability-identifier-naming)
extern "C" void omp_set_num_threads(int count);  // NOLINT(readability-identifier-naming)

namespace tenon::onednn {

ThreadCount::ThreadCount(const Context& context) : before_(omp_get_max_threads()) {
  omp_set_num_threads(context.threads());
}

ThreadCount::~ThreadCount() { omp_set_num_threads(before_); }

Stream::Stream(const Context& context, const dnnl::engine& engine)
    : count_(context), stream_(engine) {}

const char* ThreadsInUse() { return "OpenMP's threads"; }

}  // namespace tenon::onednn
