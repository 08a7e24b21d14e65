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

SingleThreaded::SingleThreaded() : earlier_count_(mkl_set_num_threads_local(1)) {}
SingleThreaded::~SingleThreaded() { mkl_set_num_threads_local(earlier_count_); }

}  // namespace tenon::blas
