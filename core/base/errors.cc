#include "core/base/errors.h"

#include <exception>
#include <new>

#include "tenon/types.hpp"

namespace tenon::core {
namespace {

// The message is short enough to be stored inside the std::string, so reporting it allocates
// nothing.
TenonError* OutOfMemory() {
  static TenonError error = {TENON_OUT_OF_MEMORY, "out of memory"};
  return &error;
}

}  // namespace

TenonError* MakeError(TenonCode code, const char* message) noexcept {
  try {
    return new TenonError{code, message != nullptr ? message : ""};
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }
}

void ReleaseError(TenonError* error) noexcept {
  if (error != OutOfMemory()) delete error;
}

void ThrowIfFailed(TenonError* error) {
  if (error == nullptr) return;
  const OwnedError owner(error);
  throw Error(error->code, error->message);
}

TenonError* Catch(absl::FunctionRef<void()> body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return MakeError(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  } catch (const std::exception& error) {
    return MakeError(TENON_INTERNAL_ERROR, error.what());
  } catch (...) {
    return MakeError(TENON_INTERNAL_ERROR, "a callback threw an unknown exception");
  }
}

void BlameModel(absl::FunctionRef<void()> stage) {
  try {
    stage();
  } catch (const Error& error) {
    throw Error(error.code() == TENON_INVALID_ARGUMENT ? TENON_INVALID_MODEL : error.code(),
                error.what());
  }
}

}  // namespace tenon::core
