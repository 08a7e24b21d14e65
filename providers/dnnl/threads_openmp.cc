// Implements threads.h for a oneDNN with the OpenMP runtime. OpenMP starts its own threads, as many
// as the session has.

#include "providers/dnnl/threads.h"

// Each compiler has its own omp.h, but these two functions are the same in every runtime.
extern "C" int omp_get_max_threads();            // NOLINT(readability-identifier-naming)
extern "C" void omp_set_num_threads(int count);  // NOLINT(readability-identifier-naming)

namespace tenon::onednn {

ThreadCount::ThreadCount(const Context& context) : previous_count_(omp_get_max_threads()) {
  omp_set_num_threads(context.threads());
}

ThreadCount::~ThreadCount() { omp_set_num_threads(previous_count_); }

Stream::Stream(const Context& context, const dnnl::engine& engine)
    : count_(context), stream_(engine) {}

const char* ThreadsInUse() { return "OpenMP's threads"; }

}  // namespace tenon::onednn
