// Prepares a float32 Conv, standard or lowered: chooses its method, and packs its weights.

#pragma once

#include <memory>
#include <string>

#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

struct ConvPlan {
  // If the weights are not constant, `method` stays null, and each run chooses and packs.
  explicit ConvPlan(const PrepareContext& context);

  // `input` and `output` replace the data of the node's own tensors, which lets a chain pass
  // scratch memory.
  void Run(const KernelContext& context, const float* input, float* output) const;

  std::shared_ptr<const Convolution> method;
  Activation activation;
  std::string note;

 private:
  void Prepare(const Packer& packer);
};

bool UsesWinograd(const Context& context);

}  // namespace tenon::cpu
