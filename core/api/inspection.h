// What the tenon command sees of the optimizer's work. It is not installed, and may change.

#pragma once

#include "tenon/tenon.h"

extern "C" {

// The types and shapes of a step's operands, as far as they are known before a run. Each value has
// one TenonTensor, so equal pointers show the edges between steps. A constant has its data only if
// runs read it on the host.
struct TenonOperands {
  TenonTensors inputs;
  TenonTensors outputs;
  TenonTensors attributes{};
  // The inputs and outputs of the graph that holds the step. The steps of one branch share this
  // pointer. It is NULL for the parts of a subgraph or a chain.
  const TenonOperands* graph = nullptr;
};

// A rewrite that the optimizer applied to a node, or had to give up.
struct TenonFusion {
  const char* name;
  const char* node;
  const char* refusal;  // "" if the rewrite was applied.
};

// Each returns NULL past the last index. What they return lives as long as the session.
TENON_EXPORT const TenonOperands* TenonPrivateOperands(const TenonSession* session, size_t step);
TENON_EXPORT const TenonFusion* TenonPrivateFusion(const TenonSession* session, size_t index);
}
