// Walking a sliding window in spans of outputs that see the same taps, so that inner loops never
// test for padding.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/conv/window_span.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// On all threads, for `images` images with their channels last.
void ForEachWindowSpan(const Context& context, const Window& window, int64_t images,
                       int64_t channels, absl::FunctionRef<void(const WindowSpan&)> body);

}  // namespace tenon::cpu
