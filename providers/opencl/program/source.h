// Writes the source of a program by joining a template with generated code. Only types and numbers
// go into the source, never text from a model.
//
// For Relu(MatMul(a, b) + c), the template is the GEMM, and the generated epilogue is:
//
//   void finish(int i, Value v0, global const float* operand0, const Walk walk0,
//               global float* output) {
//     const float x0 = operand0[locate(walk0, i)];
//     const float v1 = Add(v0, x0);
//     const float v2 = Relu(v1);
//     output[i] = v2;
//   }

#pragma once

#include <cstddef>
#include <string>
#include <tenon/types.hpp>
#include <vector>

#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// One elementwise node in a kernel's epilogue.
struct EpilogueStep {
  std::string expression;
  ElementType type;  // The type of the node's result.
  // The storage type of each input. kUndefined stands for the result of the previous step.
  std::vector<ElementType> inputs;
};

// Everything that specializes a template. A storage type is the type that a buffer holds, which may
// be float16 for a float32 value.
struct Operands {
  // The storage type of each of the template's inputs, or kUndefined for an absent input.
  std::vector<ElementType> inputs;
  ElementType type;  // The type of the value that the template computes.
  std::vector<EpilogueStep> epilogue;
  ElementType output;  // The storage type of the output.
};

// Returns the source of a program. Its kernel takes these parameters, in order: a buffer for each
// input that is present, a buffer and a Walk for each operand of the epilogue, the output buffer,
// and then the template's own parameters.
std::string WriteProgram(const Template& kernel, const Operands& operands);

// The text of a file in cl/.
std::string_view EmbeddedFile(std::string_view name);

}  // namespace tenon::opencl
