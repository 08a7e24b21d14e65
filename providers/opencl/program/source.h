// Writing a kernel's whole program. No text from a model goes into it, only types and numbers.

#pragma once

#include <cstddef>
#include <string>
#include <tenon/types.hpp>
#include <vector>

#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// One elementwise node after a producer.
struct Link {
  std::string expression;
  ElementType type;  // Of its result.
  // How each of its inputs is stored, or kUndefined for the value that the chain has reached.
  std::vector<ElementType> inputs;
};

struct Operands {
  std::vector<ElementType> inputs;  // How the template's are stored; kUndefined if left out.
  ElementType type;                 // Of what the template computes.
  std::vector<Link> epilogue;
  ElementType output;  // How it is stored.
};

// The kernel takes a buffer for each input that is there, a buffer and a Walk for each other
// operand of the epilogue, the output, and then the template's own parameters.
std::string WriteProgram(const Template& kernel, const Operands& operands);

// The text of a file in cl/.
std::string_view EmbeddedFile(std::string_view name);

}  // namespace tenon::opencl
