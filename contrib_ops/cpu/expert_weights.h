// The weights of MoE and QMoE. Each expert has two projections: fc1 goes from the hidden size to
// the inner size, and fc2 goes back. One input holds a projection's matrices for all experts, with
// a row for each column of the product.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/quantize/block_weights.h"
#include "providers/cpu/quantize/quantized_tensor.h"

namespace tenon::cpu {

// Where a node has the inputs of one projection. MoE has only the weights and the bias.
struct ProjectionInputs {
  static constexpr size_t kAbsent = SIZE_MAX;

  size_t weights;
  size_t bias;
  size_t scales = kAbsent;
  size_t zeros = kAbsent;
  size_t global_scale = kAbsent;
};

struct ExpertProjection {
  ProjectionInputs inputs;
  int64_t bits;  // Those of a weight's code, or 0 if the weights are floats.
  int64_t experts = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};

inline void RequireExpertShape(TensorView input, const Dims& shape) {
  if (!input) return;
  Require(std::ranges::equal(input.shape(), shape), "\"", input.name(), "\" should have shape ",
          shape, ", but has shape ", input.shape());
}

// Packs the float matrices of `count` experts, from the expert `first` on.
inline SharedWeights PackFloatExperts(const Packer& packer, const ExpertProjection& projection,
                                      int64_t first, int64_t count) {
  const int64_t depth = projection.depth;
  const int64_t columns = projection.columns;
  return PackDense(packer, {.input = projection.inputs.weights,
                            .layout = Text("experts of depth ", depth),
                            .piece = {nullptr, depth, columns, 1, depth},
                            .first = first * depth * columns,
                            .count = count,
                            .matrix_stride = depth * columns});
}

// The quantized matrices of one projection. Their codes are integers or floats of 4 bits. A scale
// serves a whole column of the product, or one block of it.
class QuantizedExperts {
 public:
  QuantizedExperts(const Context& context, const ExpertProjection& projection)
      : projection_(projection),
        codes_(static_cast<const uint8_t*>(context.input(projection.inputs.weights).data())),
        scales_(context.input(projection.inputs.scales)),
        zeros_(context.input(projection.inputs.zeros)),
        global_scale_(context.input(projection.inputs.global_scale)),
        is_float4_(context.attributes().String("quant_type") != "int") {
    const auto [inputs, bits, experts, depth, columns] = projection;
    const int64_t block = BlockSizeOf(context.attributes());
    const bool has_blocks = block > 0 && (is_float4_ || scales_.rank() != 2);
    block_size_ = std::min(has_blocks ? block : INT64_MAX, CeilDiv(depth, 16) * 16);
    blocks_ = CeilDiv(depth, block_size_);
    RequireExpertShape(scales_, has_blocks || scales_.rank() == 3 ? Dims{experts, columns, blocks_}
                                                                  : Dims{experts, columns});
    RequireExpertShape(global_scale_, {experts});
    has_zero_rows_ = zeros_ && (blocks_ > 1 || zeros_.rank() == 3);
    RequireExpertShape(zeros_, has_zero_rows_ ? Dims{experts, columns, CeilDiv(blocks_ * bits, 8)}
                                              : Dims{experts, CeilDiv(columns * bits, 8)});
  }

  // Returns 0 if a column has no blocks.
  static int64_t BlockSizeOf(const Attributes& attributes) {
    const std::string_view type = attributes.String("quant_type");
    return type == "fp4" ? 32 : type == "nvfp4" ? 16 : attributes.Int("block_size");
  }

  // Packs `count` experts, from the expert `first` on. Codes of 3 bits take 4.
  SharedWeights Pack(const Packer& packer, int64_t first, int64_t count) const {
    const auto [inputs, bits, experts, depth, columns] = projection_;
    const BlockSource source = {
        .format = {.bits = bits == 3 ? 4 : static_cast<int>(bits),
                   .block_size = block_size_,
                   .blocks = blocks_,
                   .has_zeros = static_cast<bool>(zeros_),
                   .zero = static_cast<float>(1 << (bits - 1)),
                   .levels = is_float4_ ? kFloat4Levels : nullptr},
        .depth = depth,
        .columns = columns,
        .count = count,
        .inputs = {inputs.weights, inputs.scales, inputs.zeros, inputs.global_scale},
        .layout = Text("experts of ", bits, is_float4_ ? " float" : "", " bits")};
    return PackBlocks(packer, source, [&](const BlockPanel& panel) {
      CopyCodes(panel, first + panel.matrix);
      CopyParameters(panel, first + panel.matrix);
    });
  }

 private:
  // Reads one code from a stream of bits, which starts with the lowest bit of `bytes`.
  uint8_t CodeAt(const uint8_t* bytes, int64_t index) const {
    const int64_t bit = index * projection_.bits;
    int pair = bytes[bit / 8];
    if (bit % 8 + projection_.bits > 8) pair |= bytes[bit / 8 + 1] << 8;
    return pair >> bit % 8 & ((1 << projection_.bits) - 1);
  }

  void CopyCodes(const BlockPanel& panel, int64_t expert) const {
    const int64_t column_bytes = projection_.depth * projection_.bits / 8;
    const uint8_t* first =
        codes_ + (expert * projection_.columns + panel.first_column) * column_bytes;
    if (panel.format.bits == projection_.bits && panel.format.depth() == projection_.depth) {
      return panel.CopyColumns(first, column_bytes);
    }
    std::vector<uint8_t> codes(panel.format.depth());
    for (int64_t j = 0; j < panel.columns; ++j) {
      for (int64_t k = 0; k < projection_.depth; ++k) {
        codes[k] = CodeAt(first + j * column_bytes, k);
      }
      panel.SetColumn(j, codes.data());
    }
  }

  void CopyParameters(const BlockPanel& panel, int64_t expert) const {
    const float factor = global_scale_ ? Numbers::Of(global_scale_)[expert] : 1;
    std::vector<float> scales(blocks_);
    for (int64_t j = 0; j < panel.columns; ++j) {
      const int64_t column = panel.first_column + j;
      const int64_t row = expert * projection_.columns + column;
      Numbers::Of(scales_).Read(row * blocks_, blocks_, scales.data());
      for (int64_t i = 0; i < blocks_; ++i) panel.scales(i)[j] = scales[i] * factor;
      if (!zeros_) continue;
      const uint8_t* zeros = static_cast<const uint8_t*>(zeros_.data()) +
                             (has_zero_rows_ ? row : expert) * zeros_.shape().back();
      for (int64_t i = 0; i < blocks_; ++i) {
        panel.zeros(i)[j] = CodeAt(zeros, has_zero_rows_ ? i : column);
      }
    }
  }

  ExpertProjection projection_;
  const uint8_t* codes_;
  TensorView scales_;
  TensorView zeros_;
  TensorView global_scale_;
  bool is_float4_;
  int64_t block_size_ = 0;
  int64_t blocks_ = 0;
  // Whether each column has a row of packed zero points. Otherwise each expert has one.
  bool has_zero_rows_ = false;
};

}  // namespace tenon::cpu
