// Weights with so few columns that the usual product would leave most lanes idle, as in a
// convolution from 64 channels to 3. The vectors run along the depth instead, so each result is one
// dot product.

#pragma once

#include <cstdint>

#include "providers/cpu/matmul/weights.h"

namespace tenon::cpu {

class NarrowWeights final : public Weights {
 public:
  // Whether this format is the faster one, for rows of A that consist of `runs` runs.
  static bool Pays(Isa isa, int64_t depth, int64_t runs, int64_t columns);

  // `packed` is laid out as [matrix][column][depth].
  NarrowWeights(Isa isa, int64_t depth, int64_t columns, const float* packed)
      : Weights(isa, depth, columns, {}), packed_(packed) {}

  void MultiplyPanel(const Product& product, const PanelTask& task) const override;

 private:
  const float* packed_;
};

}  // namespace tenon::cpu
