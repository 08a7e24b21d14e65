#pragma once

#include "core/compiler/ir/graph.h"
#include "core/host/providers.h"
#include "core/plan/plan.h"

namespace tenon::core {

// The compiler's last stage. It numbers the values of a placed model, turns its nodes into steps,
// and works out when each value can be released. This takes the model's interface away from it.
Plan WritePlan(Model& model, const Providers& providers);

}  // namespace tenon::core
