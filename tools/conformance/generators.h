// Declares the generators that generators.def lists, and finds the generator for an operator.

#pragma once

#include <string_view>

#include "tools/conformance/draft.h"

namespace tenon::conformance {

enum class Chains : bool { kNo, kYes };

struct Generator {
  std::string_view domain;
  std::string_view op;
  // Adds a valid node of the operator. For an operator that only the optimizer creates, it adds
  // standard nodes that the optimizer turns into that operator.
  void (*generate)(Draft& draft, std::string_view op);
  Chains chains;
};

// Returns null if the operator has no generator.
const Generator* FindGenerator(std::string_view domain, std::string_view op);

// Returns a random shape that broadcasts to `shape`, such as [3, 1] for [2, 3, 4].
Dims ShapeBroadcastingTo(Draft& draft, Shape shape);

#define GENERATOR(domain, op, function, chains) void Generate##function(Draft&, std::string_view);
#include "tools/conformance/generators.def"
#undef GENERATOR

}  // namespace tenon::conformance
