// What the tenon command sees of the optimizer's work. It is not installed, and may change.

#pragma once

#include "tenon/tenon.h"

extern "C" {

// What is known of a step's operands before a run, but for their data. One value is one
// TenonTensor.
struct TenonOperands {
  TenonTensors inputs;
  TenonTensors outputs;
};

// A fusion that the optimizer made or gave up.
struct TenonFusion {
  const char* name;
  const char* node;
  const char* refusal;  // "" if it was made.
};

// Each returns NULL past the last index. What they return lives as long as the session.
TENON_EXPORT const TenonOperands* TenonPrivateOperands(const TenonSession* session, size_t step);
TENON_EXPORT const TenonFusion* TenonPrivateFusion(const TenonSession* session, size_t index);
}
