// MatMulBnb4, whose weights have the format of the bitsandbytes library. Each weight is one of 16
// fixed numbers, times the largest magnitude in its block. The weights stay at 4 bits in memory,
// and each run dequantizes them one panel at a time.

#include <algorithm>
#include <array>
#include <bit>

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/right_matrix.h"

namespace tenon::cpu {
namespace {

// The 16 numbers for each quant_type: FP4, and NF4, whose numbers are quantiles of the normal
// distribution.
constexpr std::array<float, 16> kCodes[] = {
    {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F, -0.0F, -1 / 192.0F, -2 / 3.0F, -1,
     -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
};

// The stored matrix, read as one long row.
struct Weights {
  void Dequantize(int64_t first, int64_t count, float* __restrict target) const {
    for (int64_t i = first; i < first + count; ++i) {
      const int code = bytes[i >> 1] >> ((i & 1) == 0 ? 4 : 0) & 15;
      target[i - first] = codes[code] * scales[i >> block_bits];
    }
  }

  const float* codes;
  const uint8_t* bytes;  // The first of two weights is in the high bits.
  const float* scales;
  int block_bits;
};

void MatMulBnb4(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const Weights weights = {kCodes[attributes.Int("quant_type")].data(),
                           context.Input<uint8_t>(1).data(), context.Input<float>(2).data(),
                           std::countr_zero(static_cast<uint64_t>(attributes.Int("block_size")))};
  const bool is_transposed = attributes.Flag("transB");
  const int64_t depth = context.input(0).shape().back();
  const int64_t columns = context.output(0).shape().back();
  const PanelLayout layout = PanelLayoutOf(IsaOf(context));
  const int64_t panel_size = depth * layout.width;
  auto* buffers = context.Scratch<float>(2 * panel_size * context.threads());
  context.ParallelFor(layout.count(columns), [&](int64_t panel, int worker) {
    const int64_t first = panel * layout.width;
    const int64_t panel_columns = std::min(layout.width, columns - first);
    float* floats = buffers + 2 * panel_size * worker;
    if (is_transposed) {
      weights.Dequantize(first * depth, panel_columns * depth, floats);
    } else {
      for (int64_t k = 0; k < depth; ++k) {
        weights.Dequantize(k * columns + first, panel_columns, floats + k * panel_columns);
      }
    }
    const Matrix matrix = {floats, depth, panel_columns, is_transposed ? 1 : panel_columns,
                           is_transposed ? depth : 1};
    RightMatrix<float>::Packing(IsaOf(context), matrix, floats + panel_size)
        .Multiply(nullptr, context.input(0).count() / depth,
                  {context.Input<float>(0).data(), depth},
                  {context.Output<float>(0).data() + first, columns});
  });
}

}  // namespace

Kernel MakeMatMulBnb4(PrepareContext& context) {
  const int64_t type = context.attributes().Int("quant_type");
  Require(type == 0 || type == 1, "quant_type is 0 for FP4 or 1 for NF4, not ", type);
  return {MatMulBnb4};
}

}  // namespace tenon::cpu
