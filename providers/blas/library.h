// What differs between BLAS libraries. CMake compiles mkl.cc or openblas.cc.

#pragma once

#include TENON_CBLAS_HEADER

namespace tenon::blas {

const char* LibraryName();

// While one exists, the library uses no threads of its own for calls from this thread.
class SingleThreaded {
 public:
  SingleThreaded();
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded();

 private:
  [[maybe_unused]] int earlier_count_ = 0;
};

}  // namespace tenon::blas
