// What the kernels of matrix products share: the weights of a node, whatever their format, and
// multiplying the node's first input by them.

#pragma once

#include <functional>
#include <string>

#include "providers/cpu/matmul/weights.h"

namespace tenon::cpu {

struct NodeWeights {
  // Calls `pack` now if these inputs are all constant or absent, and otherwise in each run.
  static NodeWeights Packing(const PrepareContext& context, std::initializer_list<size_t> inputs,
                             const std::function<SharedWeights(const Packer&)>& pack);

  // The weights for one run. Weights that last get no further owner, since threads would contend
  // for their reference count.
  SharedWeights In(const KernelContext& context) const {
    return lasting ? SharedWeights(SharedWeights(), lasting.get()) : of_run(context);
  }

  SharedWeights lasting{};
  std::function<SharedWeights(const KernelContext&)> of_run{};  // Used if `lasting` is null.
  std::string note{};
};

// The weights of a MatMul or a Gemm, standard or lowered.
NodeWeights DenseWeightsOf(const PrepareContext& context);
// The weights of a lowered EncodedMatMul. quantize/encoded_operators.cc has this function.
NodeWeights EncodedWeightsOf(const PrepareContext& context);

// Multiplies the last axis of the first input by the weights, and adds the input `bias` if the node
// has it.
Kernel ProductKernel(const NodeWeights& weights, size_t bias);
// The same for a lowered product, with its bias, residual and activation.
Kernel LoweredProductKernel(const PrepareContext& context, const NodeWeights& weights);

}  // namespace tenon::cpu
