// Implements library.h for OpenBLAS, and for the reference CBLAS, which has no threads. Systems
// often install OpenBLAS under the reference library's file name, so the two are told apart at run
// time, by whether these weak symbols resolve.

#include <mutex>

#include "providers/blas/library.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] char* openblas_get_config();
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int num_threads);
}
// NOLINTEND(readability-identifier-naming)

namespace tenon::blas {
namespace {

// OpenBLAS has one thread count for the whole process, which other users such as NumPy may share.
// The first SingleThreaded object sets it to 1, and the last one restores it.
std::mutex mutex;
int holders = 0;
int previous_count = 0;

bool IsOpenBlas() { return openblas_get_config != nullptr; }

}  // namespace

const char* LibraryName() { return IsOpenBlas() ? openblas_get_config() : "the reference CBLAS"; }

SingleThreaded::SingleThreaded() {
  const std::scoped_lock lock(mutex);
  if (!IsOpenBlas() || holders++ > 0) return;
  previous_count = openblas_get_num_threads();
  openblas_set_num_threads(1);
}

SingleThreaded::~SingleThreaded() {
  const std::scoped_lock lock(mutex);
  if (IsOpenBlas() && --holders == 0) openblas_set_num_threads(previous_count);
}

}  // namespace tenon::blas
