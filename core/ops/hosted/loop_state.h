// What Loop and Scan share: values that each pass hands to the next, and values that are collected.

#pragma once

#include <span>
#include <vector>

#include "core/ops/hosted.h"

namespace tenon::core {

// Where the carried values are: among the node's inputs, the body's inputs and the body's outputs.
// They are the node's first outputs, and the collected ones follow them.
struct Carried {
  size_t count;
  size_t initial;
  size_t input;
  size_t output;
};

// Describes the carried values by what holds in every pass, goes through the body, and describes
// the node's outputs. The body's other inputs must be described. `axes` are where outputs stack.
void InferPasses(const HostedLoad& load, const Carried& carried, Shape axes = {});

// The attribute's item, or 0 if it is absent.
inline int64_t ItemOrZero(Shape list, size_t index) {
  return index < list.size() ? list[index] : 0;
}

// Stacks what the passes gave as one output of the body. Without a pass, a size that could not be
// inferred is what the body declares, or else zero.
Tensor StackPasses(std::span<const Tensor> passes, const Graph& body, size_t output, int64_t axis);

}  // namespace tenon::core
