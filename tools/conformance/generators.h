#pragma once

#include <string_view>

#include "tools/conformance/draft.h"

namespace tenon::conformance {

enum class Chains : bool { kNo, kYes };

struct Generator {
  std::string_view domain;
  std::string_view op;
  // Adds a valid node of the operator, or for one that the optimizer makes, nodes that become it.
  void (*generate)(Draft& draft, std::string_view op);
  Chains chains;
};

// Null if there is none.
const Generator* FindGenerator(std::string_view domain, std::string_view op);

// A shape that broadcasts to this one.
Dims Narrowed(Draft& draft, Shape shape);

#define GENERATOR(domain, op, function, chains) void Generate##function(Draft&, std::string_view);
#include "tools/conformance/generators.def"
#undef GENERATOR

}  // namespace tenon::conformance
