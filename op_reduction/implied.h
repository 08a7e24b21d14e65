// What a reduced build keeps beyond what its config lists.

#pragma once

#include <set>
#include <string_view>

#include "core/schema/reduced_config.h"
#include "op_reduction/catalog.h"

namespace tenon::reduction {

bool Keeps(const Config& config, const Operator& entry);

// Adds what the composite operators are made of, with all types unless it is listed already.
void AddParts(Config& config);

// Where an operator lists a narrow type, adds the wider one that it may be computed in, and Cast.
void AddWiderTypes(Config& config);

// Adds the operators that the optimizer can make from the listed ones, on any processor and for
// any provider. Returns the rewrites that can fire.
std::set<std::string_view> AddRewriteResults(Config& config);

// Adds Identity, which the importer makes, and the types that ONNX Runtime never leaves out.
void AddAlwaysKept(Config& config);

// United over the opsets. kNoTypes if the config does not list the operator.
Types TypesOf(const Config& config, std::string_view domain, std::string_view op);

}  // namespace tenon::reduction
