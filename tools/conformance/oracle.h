// The reference for expected results: the CPU provider, on one thread and without the optimizer.

#pragma once

#include "tools/conformance/case.h"

namespace tenon::conformance {

// Runs the case's model on its inputs, and stores the results in `test.outputs`.
void ComputeOutputs(Case& test);

// Converts a tensor to another element type, by running a Cast.
Value Convert(const Value& value, ElementType type);

}  // namespace tenon::conformance
