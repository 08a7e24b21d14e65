// The function that the C++ runtime calls when an exception leaves a noexcept function. Older
// versions of libstdc++ lack it; see Portable.cmake.

#include <exception>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[noreturn, gnu::visibility("default")]] void __cxa_call_terminate(void* /*exception*/) {
  std::terminate();
}
