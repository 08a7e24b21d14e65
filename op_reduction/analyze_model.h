#pragma once

#include <filesystem>

#include "core/schema/reduced_config.h"

namespace tenon::reduction {

// Adds the operators of a model's file with their types: those in branches and local functions,
// and those that would be folded or fused away. A provider's own operators are passed over.
void AddModel(const std::filesystem::path& path, Config& config);

}  // namespace tenon::reduction
