// Consecutive convolutions in the body of one node, such as a depthwise one between two of 1x1.
// Large images go through them in bands (see bands.h), and others one convolution at a time.

#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "providers/cpu/conv/bands.h"
#include "providers/cpu/conv/conv_plan.h"

namespace tenon::cpu {

class ChainedConvs {
 public:
  // Both take the nodes of the body from `begin` up to `end`.
  ChainedConvs(const PrepareContext& context, size_t begin, size_t end);
  // Declines them unless they gain from running together.
  static void Check(const PrepareContext& context, size_t begin, size_t end);

  void Run(const KernelContext& context, const ChainEnds& ends) const;
  // What the convolutions have to say about the formats of their weights.
  std::string note() const;

 private:
  size_t begin_;
  std::vector<ConvPlan> plans_;
};

}  // namespace tenon::cpu
