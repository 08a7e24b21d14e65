// The parts that differ between BLAS libraries. CMake compiles either mkl.cc or openblas.cc.

#pragma once

#include TENON_CBLAS_HEADER

namespace tenon::blas {

const char* LibraryName();

// While an object of this class exists, the library runs calls from this thread on this thread
// alone.
class SingleThreaded {
 public:
  SingleThreaded();
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded();

 private:
  [[maybe_unused]] int previous_count_ = 0;
};

}  // namespace tenon::blas
