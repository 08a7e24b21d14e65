// Plans and generates the test cases for the kernels in a provider's table.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/conformance/case.h"

namespace tenon::conformance {

// Describes one case before it is generated. The same plan always gives the same case.
struct Plan {
  std::string name;     // Unique, and made of letters, digits, dots and underscores.
  std::string subject;  // The operator, or "chain".
  // The kernel of the first node, followed in a chain by the kernels that later nodes are drawn
  // from.
  std::vector<const TenonKernelDef*> kernels;
  ElementType type;
  uint64_t seed;
  bool is_quantized = false;  // If true, rounding may make a result differ by one step.
};

// For each kernel, returns `count` plans for its first element type and about as many for its other
// types together. Plans for chains of several kernels follow.
std::vector<Plan> PlanSuite(const TenonProviderDef& provider, int count, uint64_t seed);

// Returns the case with its expected outputs, and sometimes a second data set for the same model
// with other sizes. Throws TENON_UNSUPPORTED if the operator has no generator, or if the CPU
// provider cannot compute the expected outputs. Recipe in draft.h describes the two settings.
std::vector<Case> Generate(const Plan& plan, int64_t most_elements, bool has_fixed_shapes);

}  // namespace tenon::conformance
