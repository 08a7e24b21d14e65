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

// Returns why an operator has no generator.
std::string_view WhyNoGenerator(std::string_view domain, std::string_view op);

// Returns the full range of an 8-bit type. A sum of two such products can overflow 16 bits, which
// catches a kernel whose multiply-add saturates.
inline Values FullByteRange(ElementType type) {
  return type == kInt8 ? Values{-128, 127} : Values{0, 255};
}

// Returns the range of the indices into `size` elements.
inline Values Below(int64_t size) { return {0, static_cast<double>(size - 1), true, true}; }

// Returns a random shape that broadcasts to `shape`, such as [3, 1] for [2, 3, 4].
Dims ShapeBroadcastingTo(Draft& draft, Shape shape);

#define GENERATOR(domain, op, function, chains) void Generate##function(Draft&, std::string_view);
#include "tools/conformance/generators.def"
#undef GENERATOR

}  // namespace tenon::conformance
