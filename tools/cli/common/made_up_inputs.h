// Makes up the inputs that a command line leaves out, and fits a session's shapes to its inputs.

#pragma once

#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Adds each required input that is missing from `inputs`. A float32 or float64 tensor gets normally
// distributed values, and a tensor of any other numeric type gets ones. A free dimension takes the
// size of another input's dimension of the same name, or else 1 on the first axis and 128
// elsewhere.
//
// A decoder's inputs must agree in more than that. They get one new token after 127 in the cache,
// unless other inputs say otherwise, and a mask and positions to match.
void MakeUpInputs(const Session& session, std::vector<Input>& inputs);

// Returns the options for a session whose inputs have exactly the shapes of these tensors.
inline SessionOptions WithShapesOf(const std::vector<Input>& inputs, SessionOptions options) {
  for (const Input& input : inputs) {
    if (input.value.kind() == TENON_KIND_TENSOR) options.shapes[input.name] = input.value.shape();
  }
  return options;
}

}  // namespace tenon::cli
