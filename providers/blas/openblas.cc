// OpenBLAS, or the reference CBLAS, which has no threads. Systems often put the first under the
// second's file name, so only these weak symbols can tell.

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

// OpenBLAS has one thread count for the process, which others such as NumPy may share. The first
// holder lowers it, and the last one puts it back.
std::mutex mutex;
int holders = 0;
int count_of_others = 0;

bool IsOpenBlas() { return openblas_get_config != nullptr; }

}  // namespace

const char* LibraryName() { return IsOpenBlas() ? openblas_get_config() : "the reference CBLAS"; }

SingleThreaded::SingleThreaded() {
  const std::scoped_lock lock(mutex);
  if (!IsOpenBlas() || holders++ > 0) return;
  count_of_others = openblas_get_num_threads();
  openblas_set_num_threads(1);
}

SingleThreaded::~SingleThreaded() {
  const std::scoped_lock lock(mutex);
  if (IsOpenBlas() && --holders == 0) openblas_set_num_threads(count_of_others);
}

}  // namespace tenon::blas
