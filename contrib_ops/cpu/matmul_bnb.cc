// MatMulBnb4, whose weights have the format of the bitsandbytes library. Each weight is one of 16
// fixed numbers, times the largest magnitude in its block. The weights stay at 4 bits in memory.

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/block_weights.h"
#include "providers/cpu/quantize/decoded_weights.h"
#include "providers/cpu/quantize/encodings.h"
#include "providers/cpu/quantize/quantized_tensor.h"

namespace tenon::cpu {
namespace {

// The 16 numbers for each quant_type: FP4, and NF4, whose numbers are quantiles of the normal
// distribution.
constexpr std::array<float, 16> kLevels[] = {
    {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F, -0.0F, -1 / 192.0F, -2 / 3.0F, -1,
     -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
};

// The stored matrix has N rows of K weights, and its blocks run on from one row into the next.
struct Bnb4Matrix {
  Bnb4Matrix(const Context& context, size_t parameters)
      : levels(kLevels[context.attributes().Int("quant_type")].data()),
        bytes(static_cast<const uint8_t*>(context.input(1).data())),
        scales(Numbers::Of(context.input(parameters))),
        rows(context.attributes().Int("N")),
        length(context.attributes().Int("K")),
        block_size(context.attributes().Int("block_size")) {}

  // The longest blocks that have one scale and fit each row a whole number of times.
  int64_t aligned_block() const { return std::gcd(length, block_size); }

  void Fill(const BlockPanel& panel) const {
    panel.CopyColumns(bytes + panel.first_column * length / 2, length / 2);
    const int64_t size = panel.format.block_size;
    for (int64_t block = 0; block < panel.format.blocks; ++block) {
      for (uint32_t& word : std::span(panel.words(block), size / 8 * panel.width)) {
        word = (word & 0x0f0f0f0f) << 4 | (word >> 4 & 0x0f0f0f0f);
      }
      for (int64_t j = 0; j < panel.columns; ++j) {
        panel.scales(block)[j] =
            scales[((panel.first_column + j) * length + block * size) / block_size];
      }
    }
  }

  void operator()(int64_t first, int64_t count, float* target) const {
    for (int64_t i = first; i < first + count;) {
      const float scale = scales[i / block_size];
      for (const int64_t end = std::min((i / block_size + 1) * block_size, first + count); i < end;
           ++i) {
        *target++ = levels[bytes[i >> 1] >> ((i & 1) == 0 ? 4 : 0) & 15] * scale;
      }
    }
  }

  const float* levels;
  const uint8_t* bytes;  // The first of two weights is in the high bits.
  Numbers scales;
  int64_t rows;
  int64_t length;
  int64_t block_size;
};

}  // namespace

NodeWeights Bnb4WeightsOf(const PrepareContext& context, size_t parameters) {
  const int64_t type = context.attributes().Int("quant_type");
  Require(type == 0 || type == 1, "quant_type is 0 for FP4 or 1 for NF4, not ", type);
  const bool is_transposed = context.attributes().Flag("transB");
  if (!is_transposed || Bnb4Matrix(context, parameters).aligned_block() % 16 != 0) {
    return {.of_run = [=](const KernelContext& run) {
      const Bnb4Matrix matrix(run, parameters);
      return std::make_shared<DecodedWeights>(
          IsaOf(run), is_transposed ? matrix.length : matrix.rows,
          is_transposed ? matrix.rows : matrix.length, is_transposed, matrix);
    }};
  }
  return NodeWeights::Packing(context, {1, parameters}, [=](const Packer& packer) {
    const Bnb4Matrix matrix(packer.context(), parameters);
    Require(matrix.rows > 0 && matrix.length > 0 && matrix.block_size > 0 &&
                std::max(matrix.rows, matrix.length) < 1 << 30 &&
                packer.context().input(1).count() == matrix.rows * matrix.length / 2 &&
                packer.context().input(parameters).count() ==
                    CeilDiv(matrix.rows * matrix.length, matrix.block_size),
            "the weights or their scales do not fit N, K and block_size");
    const int64_t block = matrix.aligned_block();
    const BlockSource source = {
        .format = {4, block, matrix.length / block, /*has_zeros=*/false, 0, matrix.levels},
        .depth = matrix.length,
        .columns = matrix.rows,
        .inputs = {1, parameters},
        .layout = Text("bnb4 ", matrix.block_size)};
    return PackBlocks(packer, source, [&](const BlockPanel& panel) { matrix.Fill(panel); });
  });
}

Kernel MakeMatMulBnb4(PrepareContext& context) {
  return ProductKernel(Bnb4WeightsOf(context, kOwnParameters), /*bias=*/SIZE_MAX);
}

}  // namespace tenon::cpu
