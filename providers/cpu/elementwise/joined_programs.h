// Joins the programs of the nodes in a chain's body into one; see program.h.

#pragma once

#include <cstddef>

#include "providers/cpu/elementwise/program.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Both take the first `count` nodes of the body, each of which reads the previous one's result.
Program JoinPrograms(const Context& context, size_t count);
// Declines unless the nodes can be joined, and gain from it.
void CheckChain(const Context& context, size_t count);

}  // namespace tenon::cpu
