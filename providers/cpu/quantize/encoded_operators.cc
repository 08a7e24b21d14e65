// The lowered EncodedMatMul and EncodedGather, which read weights in the form that the model
// stores. The attribute `encoding` names the operator that would have decoded them.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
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

// The codes of a DequantizeLinear, after its Unpack has been applied while preparing. If there is
// no Unpack, the codes are the node's input, and this is empty.
using UnpackedCodes = std::optional<Numbers>;

// `codes` and `scales` are positions of inputs. The zero points follow the scales.
QuantizedTensor QuantizedInput(const Context& context, size_t codes, size_t scales,
                               const UnpackedCodes& unpacked) {
  const Attributes attributes = context.attributes();
  return QuantizedTensor::Of(attributes, unpacked.value_or(Numbers::Of(context.input(codes))),
                             unpacked ? attributes.Ints("shape") : context.input(codes).shape(),
                             context.input(scales), context.input(scales + 1));
}

Decoder DecoderOf(const QuantizedTensor& tensor) {
  return
      [tensor](int64_t first, int64_t count, float* target) { tensor.Read(first, count, target); };
}

// Names the way in which an Unpack reads its words. It is empty for other encodings.
std::string UnpackingName(const Attributes& attributes) {
  if (attributes.String("encoding") != "Unpack") return {};
  return Text(
      "unpacked ", attributes.Ints("shape"),
      Dims{attributes.Int("packed_axis"), attributes.Int("radix"), attributes.Int("group_size")});
}

// Unpacks the words of an input into codes of 2, 4 or 8 bits. They last as long as the session, or
// else only while the node is prepared.
[[maybe_unused]] Numbers UnpackInput(const PrepareContext& context, size_t input, bool must_last) {
  const Attributes attributes = context.attributes();
  const ElementType type = NarrowCodeType(attributes);
  const int64_t bytes =
      CeilDiv(CheckedCount(attributes.Ints("shape")) * static_cast<int64_t>(Bits(type)), 8);
  const auto unpack = [&](uint8_t* codes) { UnpackToNarrowCodes(context, input, codes); };
  if (must_last) {
    return {type, context.Pack<uint8_t>(input, UnpackingName(attributes), bytes, unpack)};
  }
  auto* codes = context.Scratch<uint8_t>(bytes);
  // A saved plan has only the blocks that were made from these codes.
  if (context.input(input).data() != nullptr) unpack(codes);
  return {type, codes};
}

// The matrix before a DequantizeLinear, seen as the right operand of a product.
class QuantizedMatrix {
 public:
  QuantizedMatrix(const Context& context, const UnpackedCodes& unpacked)
      : tensor_(QuantizedInput(context, 1, kDequantizeScales, unpacked)),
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
                                     .has_zeros = HasZeros(packer),
                                     .zero = static_cast<float>(flip),
                                     .levels = type == kFloat4E2M1 ? kFloat4Levels : nullptr},
                          .depth = depth_,
                          .columns = columns_,
                          .inputs = {1, kDequantizeScales, kDequantizeZeros},
                          .layout = Text(Dims{is_transposed_ ? 1 : 0, block_},
                                         UnpackingName(packer.context().attributes()))};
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
  static bool HasZeros(const Packer& packer) {
    const TensorView zeros = packer.context().input(kDequantizeZeros);
    return zeros && packer.Remember(kDequantizeZeros, "has non-zeros", [&] {
      const std::span bytes(static_cast<const uint8_t*>(zeros.data()), zeros.bytes());
      return std::ranges::any_of(bytes, [](uint8_t byte) { return byte != 0; });
    });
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
        if (panel.format.has_zeros) {
          panel.zeros(block)[j] = tensor_.zeros[index] + panel.format.zero;
        }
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

NodeWeights DequantizedWeightsOf(const PrepareContext& context, const UnpackedCodes& unpacked) {
  if (const QuantizedMatrix matrix(context, unpacked); matrix.HasBlocks()) {
    return NodeWeights::Packing(context, {},
                                [&](const Packer& packer) { return matrix.Pack(packer); });
  }
  const auto decoding = [unpacked](const KernelContext& run) {
    const Attributes attributes = run.attributes();
    return std::make_shared<DecodedWeights>(
        IsaOf(run), attributes.Int("K"), attributes.Int("N"), attributes.Flag("transB"),
        DecoderOf(QuantizedInput(run, 1, kDequantizeScales, unpacked)));
  };
  return {.of_run = decoding,
          .note = Text(context.input(1).name(), ": dequantized a panel at a time")};
}

// The table is input 0 and the indices are input 1, as in Gather. The parameters follow.
constexpr size_t kTableScales = 2;

void GatherDecoded(const KernelContext& context, Shape table, const Decoder& decode) {
  const std::span<const int64_t> rows = ResolveIndices(context, table[0]);
  const int64_t size = ElementCount(table.subspan(1));
  float* output = context.Output<float>(0).data();
  ParallelItems(context, std::ssize(rows), 4 * size,
                [&](int64_t i) { decode(rows[i] * size, size, output + i * size); });
}

Kernel DequantizingGather(const UnpackedCodes& unpacked) {
  return {[unpacked](KernelContext& run) {
    const QuantizedTensor table = QuantizedInput(run, 0, kTableScales, unpacked);
    GatherDecoded(run, table.shape, DecoderOf(table));
  }};
}

}  // namespace

NodeWeights EncodedWeightsOf(const PrepareContext& context) {
  const std::string_view encoding = context.attributes().String("encoding");
  if constexpr (kOnnxDequantizeLinearTypes != TypeSet{}) {
    if (encoding == "DequantizeLinear") return DequantizedWeightsOf(context, std::nullopt);
  }
  if constexpr (kOnnxDequantizePackedTypes != TypeSet{}) {
    if (encoding == "DequantizePacked") return GgufWeightsOf(context);
  }
  if constexpr (kOnnxUnpackTypes != TypeSet{}) {
    if (encoding == "Unpack") {
      // The block format copies the codes. Any other reads them in each run.
      const QuantizedMatrix matrix(context, Numbers{NarrowCodeType(context.attributes())});
      return DequantizedWeightsOf(context, UnpackInput(context, 1, !matrix.HasBlocks()));
    }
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

Kernel MakeEncodedGather(PrepareContext& context) {
  const std::string_view encoding = context.attributes().String("encoding");
  if constexpr (kOnnxDequantizeLinearTypes != TypeSet{}) {
    if (encoding == "DequantizeLinear") return DequantizingGather(std::nullopt);
  }
  if constexpr (kOnnxDequantizePackedTypes != TypeSet{}) {
    if (encoding == "DequantizePacked") {
      return {[](KernelContext& run) {
        const Shape table = run.attributes().Ints("shape");
        GatherDecoded(run, table, GgufDecoderOf(run, 0, table));
      }};
    }
  }
  if constexpr (kOnnxUnpackTypes != TypeSet{}) {
    if (encoding == "Unpack") {
      return DequantizingGather(UnpackInput(context, 0, /*must_last=*/true));
    }
  }
  Fail(TENON_UNSUPPORTED, "no kernel for the table of ", encoding);
}

}  // namespace tenon::cpu
