// Warnings about providers that do less than the user expects.

#pragma once

#include <string>

#include "core/compiler/ir/graph.h"
#include "core/host/providers.h"

namespace tenon::core {

using Warn = absl::FunctionRef<void(const std::string&)>;

// An entry without a shape rule is never offered a node unless Tenon has its domain.
void WarnOfUnknownDomains(const Providers& providers, Warn warn);

// Names each provider from position `first` on that has no node, and its commonest reason.
void WarnOfIdleProviders(Model& model, const Providers& providers, size_t first, Warn warn);

}  // namespace tenon::core
