// The cases for a provider's table.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/conformance/case.h"

namespace tenon::conformance {

// What to generate. The same plan always gives the same case.
struct Plan {
  std::string name;     // Unique, and made of letters, digits, dots and underscores.
  std::string subject;  // The operator, or "chain".
  std::vector<const TenonKernelDef*> kernels;  // The first, and in a chain those that may follow.
  ElementType type;
  uint64_t seed;
  bool is_quantized = false;  // Its results are rounded to steps.
};

// About `count` plans for each kernel, spread over its types, and some for chains of kernels.
std::vector<Plan> PlanSuite(const TenonProviderDef& provider, int count, uint64_t seed);

// One case with its expected outputs, and perhaps the same model at other sizes. Throws
// TENON_UNSUPPORTED if there is no generator, or nothing to compare with.
std::vector<Case> Generate(const Plan& plan, int64_t most_elements);

}  // namespace tenon::conformance
