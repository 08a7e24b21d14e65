// What an exception that leaves a noexcept function calls. Portable.cmake says why it is here.

#include <exception>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[noreturn, gnu::visibility("default")]] void __cxa_call_terminate(void* /*exception*/) {
  std::terminate();
}
