// Errors: adding context to their messages, and passing them over the C boundary in both
// directions.

#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "tenon/types.hpp"

struct TenonError {
  TenonCode code;
  std::string message;
};

namespace tenon::core {

TenonError* MakeError(TenonCode code, const char* message) noexcept;
void ReleaseError(TenonError* error) noexcept;

struct ErrorReleaser {
  void operator()(TenonError* error) const { ReleaseError(error); }
};
using OwnedError = std::unique_ptr<TenonError, ErrorReleaser>;

// Takes over an error that a provider returned, if any, and throws it.
void ThrowIfFailed(TenonError* error);

// Runs `body`, and returns what it throws as a C error. Returns null if it throws nothing.
TenonError* Catch(absl::FunctionRef<void()> body) noexcept;

// Runs `body`. If that throws an Error, this puts the text of `context()` before its message.
template <class Context, class Body>
auto Within(const Context& context, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    Fail(error.code(), context(), ": ", error.what());
  }
}

// Runs a stage of loading. A check that fails there is the model's fault and not the caller's, so
// this turns TENON_INVALID_ARGUMENT into TENON_INVALID_MODEL.
void BlameModel(absl::FunctionRef<void()> stage);

}  // namespace tenon::core
