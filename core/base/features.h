// What a build may leave out as a whole.

#pragma once

namespace tenon::core {

// A reduced build that is made from saved plans has the executor alone.
#ifdef TENON_ONLY_PLANS
inline constexpr bool kHasCompiler = false;
#else
inline constexpr bool kHasCompiler = true;
#endif

// One that is made from configs alone opens only ONNX's format.
#ifdef TENON_WITHOUT_PLANS
inline constexpr bool kOpensPlans = false;
#else
inline constexpr bool kOpensPlans = true;
#endif

// WebAssembly and a static program for musl have only the providers that are linked in.
#ifdef TENON_ONLY_STATIC
inline constexpr bool kLoadsLibraries = false;
#else
inline constexpr bool kLoadsLibraries = true;
#endif

}  // namespace tenon::core
