// The text of a reduced build's tables.

#pragma once

#include <istream>
#include <set>
#include <string>
#include <string_view>

#include "core/schema/reduced_config.h"

namespace tenon::reduction {

// Returns the lines of a table of operators, kernels or rewrites that the build keeps.
std::string TrimTable(std::istream& table, const Config& config,
                      const std::set<std::string_view>& rewrites);

// What tenon/kernel_table.hpp includes: the types that are left of each operator that has lost any.
std::string ListNarrowedTypes(const Config& config);

// What core/schema/omissions.h includes. It has Tenon's own names, and no text of the config's.
std::string ListOmissions(const Config& config, TypeSet global_types);

}  // namespace tenon::reduction
