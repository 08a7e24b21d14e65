// Compiles a plain C++ loop once for each instruction set, and leaves the vectors to the compiler.
// That suits simple loops over many element types. Code that needs shuffles, or a fixed order of
// additions, belongs in a _simd.cc file instead.
//
//   void Double(float* x, int64_t count) { for (int64_t i = 0; i < count; ++i) x[i] *= 2; }
//   Vectorized<Double>(IsaOf(context))(data, count);

#pragma once

#include "providers/cpu/settings.h"

// Tells the compiler that no iteration of the next loop reads what another one writes.
#ifdef __clang__
#define TENON_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TENON_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tenon::cpu {

template <auto kFunction, class Pointer = decltype(kFunction)>
struct IsaVersions;

// `flatten` inlines the function and all that it calls, so the whole loop gets the wider vectors.
template <auto kFunction, class Result, class... Arguments>
struct IsaVersions<kFunction, Result (*)(Arguments...)> {
  [[gnu::flatten]] static Result Baseline(Arguments... arguments) {
    return kFunction(arguments...);
  }
#if TENON_KEEPS_AVX2
  [[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2")]] static Result Avx2(Arguments... arguments) {
    return kFunction(arguments...);
  }
#endif
#if TENON_KEEPS_AVX512
  [[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2,avx512f,avx512vl,avx512dq,avx512bw")]]
  static Result Avx512(Arguments... arguments) {
    return kFunction(arguments...);
  }
#endif
};

// Returns a pointer to the version of `kFunction` for `isa`.
template <auto kFunction>
decltype(kFunction) Vectorized([[maybe_unused]] Isa isa) {
#if TENON_KEEPS_AVX512
  if (isa == Isa::kAvx512) return IsaVersions<kFunction>::Avx512;
#endif
#if TENON_KEEPS_AVX2
  if (isa == Isa::kAvx2) return IsaVersions<kFunction>::Avx2;
#endif
#if TENON_KEEPS_BASELINE
  return IsaVersions<kFunction>::Baseline;
#else
  return nullptr;
#endif
}

}  // namespace tenon::cpu
