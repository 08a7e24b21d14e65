// Weights that stay in 16 bits, because float16 or bfloat16 holds each of them exactly. That halves
// their memory and the time to read them, and no result changes by a bit.

#pragma once

#include <cstdint>
#include <string>

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/gemm.h"

namespace tenon::cpu {

// A reduced build has this format only if its config gives a 16-bit float to an operator that has
// weights.
inline constexpr bool kKeepsHalves =
    (kHalves & (kOnnxConvKept.data | kOnnxGatherKept.data | kOnnxGemmKept.data |
                kOnnxMatMulKept.data | kMicrosoftMoEKept.data)) != TypeSet{};

// The tensor that holds the elements of a dense constant. That is another one, of float16 or
// bfloat16, if the constant has the flag TENON_NARROW.
inline TensorView ElementsOf(TensorView constant) {
  return constant.is_narrow() ? constant.item(0) : constant;
}

// Returns the 16-bit type in which a dense float32 constant input should stay. Returns float32 if
// there is none, or if the constant is too small to gain anything.
ElementType StorageTypeOf(const PrepareContext& context, size_t input);

// Like PackPanel, for a matrix of finite 16-bit floats.
void PackWidenedPanel(Isa isa, const Matrix& source, int64_t panel, float* target);

// The panels have the layout that they have in float32.
class HalfWeights final : public Weights {
 public:
  HalfWeights(Isa isa, int64_t depth, int64_t columns, ElementType type, const uint16_t* packed)
      : Weights(isa, depth, columns, {}),
        layout_(PanelLayoutOf(isa)),
        type_(type),
        packed_(packed) {}

  int64_t BufferSize(int64_t rows) const override;
  void MultiplyPanel(const Product& product, const PanelTask& task) const override;
  void ReadColumn(int64_t column, float* target) const override;
  std::string note() const override { return Text("kept as ", type_); }

 private:
  PanelLayout layout_;
  ElementType type_;
  const uint16_t* packed_;
};

}  // namespace tenon::cpu
