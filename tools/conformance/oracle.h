// What the CPU provider computes, on one thread and without the optimizer.

#pragma once

#include "tools/conformance/case.h"

namespace tenon::conformance {

// Gives the outputs their values.
void Compute(Case& test);

Value Convert(const Value& value, ElementType type);

}  // namespace tenon::conformance
