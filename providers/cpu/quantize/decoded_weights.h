// Weights in an encoding that has no micro-kernel. They stay as the model has them, and each run
// decodes them a panel at a time.

#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/weights.h"

namespace tenon::cpu {

// Decodes `count` elements of a row-major tensor, from the index `first` on.
using Decoder = std::function<void(int64_t first, int64_t count, float* target)>;

class DecodedWeights final : public Weights {
 public:
  // If `is_transposed`, the decoder's matrices have a row for each column of the product.
  DecodedWeights(Isa isa, int64_t depth, int64_t columns, bool is_transposed, Decoder decode)
      : Weights(isa, depth, columns, {}),
        is_transposed_(is_transposed),
        decode_(std::move(decode)) {}

  int64_t BufferSize(int64_t /*rows*/) const override {
    return (is_transposed_ ? 2 : 1) * ExpansionSize(isa(), depth());
  }
  void MultiplyPanel(const Product& product, const PanelTask& task) const override;

 private:
  bool is_transposed_;
  Decoder decode_;
};

}  // namespace tenon::cpu
