// The lowered EncodedMatMul and EncodedGather, which read weights in the form that the model stores.
// The attribute `encoding` names the operator that would have decoded them.

#include <algorithm>
#include <memory>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/block_weights.h"
#include "providers/cpu/quantize/decoded_weights.h"
#include "providers/cpu/quantize/encodings.h"
#include "providers/cpu/quantize/quantized_tensor.h"

namespace tenon::cpu {
namespace {

constexpr size_t kDequantizeScales = kLoweredParameters;
constexpr size_t kDequantizeZeros = kLoweredParameters + 1;

constexpr float kFloat4Levels[] = {0,     0.5F,  1,  1.5F,  2,  3,  4,  6,
                                   -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};

QuantizedTensor QuantizedWeights(const Context& context) {
  return QuantizedTensor::Of(context.attributes(), context.input(1), context.input(kDequantizeScales),
                             context.input(kDequantizeZeros));
}

// The matrix before a DequantizeLinear, seen as the right operand of a product.
class QuantizedMatrix {
 public:
  explicit QuantizedMatrix(const Context& context)
      : tensor_(QuantizedWeights(context)),
        is_transposed_(context.attributes().Flag("transB")),
        depth_axis_(is_transposed_ ? 1 : 0),
        depth_(tensor_.shape[depth_axis_]),
        columns_(tensor_.shape[1 - depth_axis_]),
        block_(tensor_.scale_strides[depth_axis_] == 0 ? depth_
               : tensor_.axis == depth_axis_           ? std::min(tensor_.block, depth_)
                                                       : 1) {}

  // Whether its codes fit the block format, and enough of a column share a scale.
  bool HasBlocks() const {
    constexpr TypeSet kIntegerCodes = {kInt2, kUint2, kInt4, kUint4, kInt8, kUint8};
    const bool has_levels = tensor_.values.type == kFloat4E2M1 && tensor_.zeros.data == nullptr;
    return (kIntegerCodes.contains(tensor_.values.type) || has_levels) && block_ >= 8;
  }

  // A signed code becomes an unsigned one by flipping its top bit, which raises its zero point. A
  // block is padded to a multiple of 16 rows.
  SharedWeights Pack(const Packer& packer) const {
    const ElementType type = tensor_.values.type;
    const auto bits = static_cast<int>(Bits(type));
    const int flip = TypeSet{kInt2, kInt4, kInt8}.contains(type) ? 1 << (bits - 1) : 0;
    const int64_t padded = CeilDiv(block_, 16) * 16;
    BlockSource source = {.format = {.bits = bits,
                                     .block_size = padded,
                                     .blocks = CeilDiv(depth_, block_),
                                     .has_zeros = HasZeros(packer.context()),
                                     .zero = static_cast<float>(flip),
                                     .levels = type == kFloat4E2M1 ? kFloat4Levels : nullptr},
                          .depth = depth_,
                          .columns = columns_,
                          .inputs = {1, kDequantizeScales, kDequantizeZeros},
                          .layout = Text(Dims{is_transposed_ ? 1 : 0, block_})};
    if (padded != block_ && block_ < depth_) {
      source.order.assign(source.format.depth(), -1);
      for (int32_t k = 0; k < depth_; ++k) source.order[PackedRow(k, padded)] = k;
    }
    return PackBlocks(packer, source, [&](const BlockPanel& panel) {
      CopyCodes(panel, static_cast<uint8_t>(flip));
      CopyParameters(panel);
    });
  }

 private:
  int64_t PackedRow(int64_t k, int64_t padded) const { return k / block_ * padded + k % block_; }

  // Symmetric quantizers often write zero points that are all zero.
  bool HasZeros(const Context& context) const {
    const TensorView zeros = context.input(kDequantizeZeros);
    if (!zeros) return false;
    const std::span bytes(static_cast<const uint8_t*>(zeros.data()), zeros.bytes());
    return std::ranges::any_of(bytes, [](uint8_t byte) { return byte != 0; });
  }

  void CopyCodes(const BlockPanel& panel, uint8_t flip) const {
    std::vector<uint8_t> codes(is_transposed_ ? panel.format.depth() : panel.columns);
    const auto flip_all = [&] {
      for (uint8_t& code : codes) code ^= flip;
    };
    const int64_t padded = panel.format.block_size;
    for (int64_t k = 0; !is_transposed_ && k < depth_; ++k) {
      tensor_.values.ReadCodes(k * columns_ + panel.first_column, panel.columns, codes.data());
      flip_all();
      panel.SetRow(PackedRow(k, padded), codes.data());
    }
    const int64_t run = padded == block_ ? depth_ : block_;
    for (int64_t j = 0; is_transposed_ && j < panel.columns; ++j) {
      for (int64_t k = 0; k < depth_; k += run) {
        tensor_.values.ReadCodes((panel.first_column + j) * depth_ + k, std::min(run, depth_ - k),
                                 &codes[PackedRow(k, padded)]);
      }
      flip_all();
      panel.SetColumn(j, codes.data());
    }
  }

  void CopyParameters(const BlockPanel& panel) const {
    const size_t column_axis = 1 - depth_axis_;
    const int64_t column_block = tensor_.axis == column_axis ? tensor_.block : 1;
    for (int64_t block = 0; block < panel.format.blocks; ++block) {
      for (int64_t j = 0; j < panel.columns; ++j) {
        const int64_t index =
            block * tensor_.scale_strides[depth_axis_] +
            (panel.first_column + j) / column_block * tensor_.scale_strides[column_axis];
        panel.scales(block)[j] = tensor_.scales[index];
        if (panel.format.has_zeros) panel.zeros(block)[j] = tensor_.zeros[index] + panel.format.zero;
      }
    }
  }

  QuantizedTensor tensor_;
  bool is_transposed_;
  size_t depth_axis_;
  int64_t depth_;
  int64_t columns_;
  int64_t block_;  // How many rows share a scale.
};

NodeWeights DequantizedWeightsOf(const PrepareContext& context) {
  if (const QuantizedMatrix matrix(context); matrix.HasBlocks()) {
    return NodeWeights::Packing(context, {}, [&](const Packer& packer) { return matrix.Pack(packer); });
  }
  const auto decoding = [](const KernelContext& run) {
    const Attributes attributes = run.attributes();
    return std::make_shared<DecodedWeights>(
        IsaOf(run), attributes.Int("K"), attributes.Int("N"), attributes.Flag("transB"),
        [tensor = QuantizedWeights(run)](int64_t first, int64_t count, float* target) {
          tensor.Read(first, count, target);
        });
  };
  return {.of_run = decoding,
          .note = Text(context.input(1).name(), ": dequantized a panel at a time")};
}

// The table is input 0 and the indices are input 1, as in Gather. The parameters follow.
void GatherEncoded(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const auto table =
      QuantizedTensor::Of(attributes, context.input(0), context.input(2), context.input(3));
  const std::span<const int64_t> rows = ResolveIndices(context, table.shape[0]);
  const int64_t size = ElementCount(Shape(table.shape).subspan(1));
  float* output = context.Output<float>(0).data();
  ParallelItems(context, std::ssize(rows), 4 * size,
                [&](int64_t i) { table.Read(rows[i] * size, size, output + i * size); });
}

}  // namespace

NodeWeights EncodedWeightsOf(const PrepareContext& context) {
  const std::string_view encoding = context.attributes().String("encoding");
  if constexpr (kOnnxDequantizeLinearTypes != TypeSet{}) {
    if (encoding == "DequantizeLinear") return DequantizedWeightsOf(context);
  }
  if constexpr (kMicrosoftMatMulNBitsTypes != TypeSet{}) {
    if (encoding == "MatMulNBits") return NBitsWeightsOf(context, kLoweredParameters);
  }
  if constexpr (kMicrosoftMatMulBnb4Types != TypeSet{}) {
    if (encoding == "MatMulBnb4") return Bnb4WeightsOf(context, kLoweredParameters);
  }
  if constexpr (kMicrosoftMatMulIntegerToFloatTypes != TypeSet{}) {
    if (encoding == "MatMulIntegerToFloat") return IntegerWeightsOf(context);
  }
  Fail(TENON_UNSUPPORTED, "no kernel for the weights of ", encoding);
}

Kernel MakeEncodedMatMul(PrepareContext& context) {
  return LoweredProductKernel(context, EncodedWeightsOf(context));
}

Kernel MakeEncodedGather(PrepareContext& /*context*/) { return {GatherEncoded}; }

}  // namespace tenon::cpu
