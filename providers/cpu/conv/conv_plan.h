// A lowered or standard Conv of float32: how to compute it, and its packed weights.

#pragma once

#include <memory>

#include "providers/cpu/conv/convolution.h"
#include "providers/cpu/matmul/pruned_weights.h"

namespace tenon::cpu {

struct ConvPlan {
  // Without a method unless the weights are constant. In a chain they stay dense, since the size of
  // a band would otherwise choose the kernel.
  explicit ConvPlan(const PrepareContext& context, bool in_chain = false);

  // The node's input and output may have their data elsewhere.
  void Run(const KernelContext& context, const float* input, float* output) const;

  std::shared_ptr<const Convolution> method;
  const float* weights = nullptr;
  PrunedWeights pruned;
  Activation activation;
};

bool UsesWinograd(const Context& context);

}  // namespace tenon::cpu
