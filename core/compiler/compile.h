// The compiler turns the bytes of a model into a plan.

#pragma once

#include "core/compiler/import/import.h"
#include "core/host/providers.h"
#include "core/plan/plan.h"
#include "tenon/tenon.h"

namespace tenon::core {

// The plan's large constants still refer to the source's bytes.
Plan Compile(const ModelSource& source, const Providers& providers,
             const TenonSessionOptions& options, absl::FunctionRef<void(const std::string&)> warn);

}  // namespace tenon::core
