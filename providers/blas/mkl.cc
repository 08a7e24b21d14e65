// Implements library.h for MKL, which has a thread count for each calling thread.

#include <string>

#include "providers/blas/library.h"

namespace tenon::blas {

const char* LibraryName() {
  static const std::string kName = [] {
    MKLVersion version = {};
    mkl_get_version(&version);
    return "MKL " + std::to_string(version.MajorVersion) + "." +
           std::to_string(version.UpdateVersion);
  }();
  return kName.c_str();
}

SingleThreaded::SingleThreaded() : previous_count_(mkl_set_num_threads_local(1)) {}
SingleThreaded::~SingleThreaded() { mkl_set_num_threads_local(previous_count_); }

}  // namespace tenon::blas
