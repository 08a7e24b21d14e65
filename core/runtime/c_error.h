// Errors as they cross the C boundary, in either direction.

#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "tenon/provider.h"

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

// Returns what `body` throws, or null.
TenonError* Catch(absl::FunctionRef<void()> body) noexcept;

}  // namespace tenon::core
