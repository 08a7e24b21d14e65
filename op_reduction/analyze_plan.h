#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "core/schema/reduced_config.h"

namespace tenon::reduction {

// What saved plans need of a build, besides their operators.
struct PlanNeeds {
  std::set<std::string> providers;
  std::set<std::string> isas;  // As TENON_ISAS names them.
  bool has_int16_math = false;
};

// Whether a file starts like a saved plan.
bool IsPlanFile(const std::filesystem::path& path);

// Adds exactly the operators and types that a plan's steps have, and the formats of its weights.
void AddPlan(const std::filesystem::path& path, Config& config, PlanNeeds& needs);

}  // namespace tenon::reduction
