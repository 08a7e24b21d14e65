// An operator's signature lists its inputs and outputs, as in "T, $int64? -> T":
//
//   T, U, V   any type, the same wherever the letter stands; kernels are chosen by T
//   index     int32 or int64
//   int64     that element type, or any other by its name
//   @to       an output whose type the attribute `to` gives, or holds a tensor of
//   $...      an input whose data the shape rule reads
//   ...?      optional
//   ...*      one or more

#pragma once

#include <cstdint>
#include <string_view>

#include "core/graph/graph.h"

namespace tenon::core {

// Bit i is set if input i is marked with `$`.
constexpr uint32_t ShapeInputs(std::string_view signature) {
  uint32_t mask = 0;
  int index = 0;
  for (const char letter : signature) {
    if (letter == ',') ++index;
    if (letter == '$') mask |= 1U << index;
  }
  return mask;
}

// Checks the number and types of a node's operands, and gives its outputs their types. An input
// whose type is not known, which happens only after an unknown operator, passes.
void ApplySignature(const Node& node);

// The type that a kernel is chosen by: T, or else that of the first output.
ElementType DataType(const Node& node);

}  // namespace tenon::core
