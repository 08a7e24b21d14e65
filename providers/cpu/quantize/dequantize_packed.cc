// DequantizePacked, whose input is a series of GGUF blocks. It either becomes floats, or stays
// packed as the weights of a lowered product or the table of a lowered Gather.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/block_weights.h"
#include "providers/cpu/quantize/decoded_weights.h"
#include "providers/cpu/quantize/encodings.h"
#include "providers/cpu/quantize/gguf_blocks.h"

namespace tenon::cpu {
namespace {

// The elements in a series of blocks, by their row-major index.
class GgufTensor {
 public:
  GgufTensor(const Context& context, size_t input, Shape shape)
      : layout_(PackedFormat::Of(context.attributes())),
        format_(GgufFormat::Of(layout_)),
        bytes_(static_cast<const uint8_t*>(context.input(input).data())) {
    const TensorView blocks = context.input(input);
    Require(blocks.type() == kUint8 &&
                blocks.count() / layout_.bytes * layout_.elements == CheckedCount(shape),
            "\"", blocks.name(), "\" does not hold the blocks of a tensor of shape ", shape);
  }

  void Read(int64_t first, int64_t count, float* target) const {
    ForEachBlock(first, count, [&](const GgufBlock& block, int64_t begin, int64_t end) {
      format_.Dequantize(block, begin, end, target);
      target += end - begin;
    });
  }

  // Packs a matrix that has a row for each column of the product.
  SharedWeights Pack(const Packer& packer, int64_t depth, int64_t columns) const {
    const int64_t block_size = std::gcd(depth, format_.group);
    const BlockSource source = {.format = {.bits = format_.bits,
                                           .block_size = block_size,
                                           .blocks = depth / block_size,
                                           .has_zeros = format_.has_offsets,
                                           .zero = static_cast<float>(format_.zero),
                                           .levels = format_.levels},
                                .depth = depth,
                                .columns = columns,
                                .inputs = {1},
                                .layout = std::string(layout_.name)};
    return PackBlocks(packer, source, [&](const BlockPanel& panel) {
      std::vector<uint8_t> codes(depth);
      for (int64_t j = 0; j < panel.columns; ++j) PackColumn(panel, j, codes.data());
    });
  }

 private:
  // Calls `use(block, begin, end)` for each block that has some of these elements.
  template <class Use>
  void ForEachBlock(int64_t first, int64_t count, const Use& use) const {
    GgufBlock block;
    const uint8_t* bytes = bytes_ + first / layout_.elements * layout_.bytes;
    for (int64_t begin = first % layout_.elements; count > 0; begin = 0, bytes += layout_.bytes) {
      const int64_t end = std::min(layout_.elements, begin + count);
      format_.split(bytes, block);
      use(block, begin, end);
      count -= end - begin;
    }
  }

  // `codes` has room for one column.
  void PackColumn(const BlockPanel& panel, int64_t column, uint8_t* codes) const {
    const int64_t size = panel.format.block_size;
    const int64_t depth = panel.format.depth();
    int64_t next = 0;  // The index of the next packed block.
    const auto copy = [&](const GgufBlock& block, int64_t begin, int64_t end) {
      for (; begin < end; begin += size, ++next) {
        const int64_t group = begin / format_.group;
        const float scale = block.scales[group];
        panel.scales(next)[column] = scale;
        std::copy_n(block.codes + begin, size, codes + next * size);
        if (!format_.has_offsets) continue;
        if (scale != 0) {
          panel.zeros(next)[column] = -block.offsets[group] / scale;
        } else {
          // No zero point gives the offset, so the offset becomes the scale of codes that are
          // all 1.
          panel.scales(next)[column] = block.offsets[group];
          std::fill_n(codes + next * size, size, 1);
        }
      }
    };
    ForEachBlock((panel.first_column + column) * depth, depth, copy);
    panel.SetColumn(column, codes);
  }

  const PackedFormat& layout_;
  const GgufFormat& format_;
  const uint8_t* bytes_;
};

template <class T>
void DequantizePacked(const KernelContext& context) {
  constexpr int64_t kPiece = GgufBlock::kMostElements;
  const GgufTensor tensor(context, 0, context.output(0).shape());
  const std::span<T> output = context.Output<T>(0);
  ParallelItems(context, CeilDiv(std::ssize(output), kPiece), 4 * kPiece, [&](int64_t i) {
    float numbers[kPiece];
    const int64_t count = std::min(kPiece, std::ssize(output) - i * kPiece);
    tensor.Read(i * kPiece, count, numbers);
    std::copy_n(numbers, count, &output[i * kPiece]);
  });
}

}  // namespace

NodeWeights GgufWeightsOf(const PrepareContext& context) {
  const int64_t depth = context.attributes().Int("K");
  const int64_t columns = context.attributes().Int("N");
  const bool is_transposed = context.attributes().Flag("transB");
  const Dims shape = {depth, columns};
  // The block format needs runs of at least 16 rows in a column that share a scale.
  if (is_transposed && depth % 16 == 0) {
    return NodeWeights::Packing(context, {1}, [=](const Packer& packer) {
      return GgufTensor(packer.context(), 1, shape).Pack(packer, depth, columns);
    });
  }
  const auto decoding = [=](const KernelContext& run) {
    return std::make_shared<DecodedWeights>(IsaOf(run), depth, columns, is_transposed,
                                            GgufDecoderOf(run, 1, shape));
  };
  return {.of_run = decoding,
          .note = Text(context.input(1).name(), ": dequantized a panel at a time")};
}

Decoder GgufDecoderOf(const Context& context, size_t input, Shape shape) {
  return [tensor = GgufTensor(context, input, shape)](int64_t first, int64_t count, float* target) {
    tensor.Read(first, count, target);
  };
}

void CheckDequantizePacked(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!kFloats.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

Kernel MakeDequantizePacked(PrepareContext& context) {
  return {context.output(0).type() == kFloat32 ? DequantizePacked<float>
                                               : DequantizePacked<double>};
}

}  // namespace tenon::cpu
