// MatMulNBits, the product with block-quantized weights. They stay at 2, 4 or 8 bits in memory.

#include <algorithm>
#include <array>
#include <numeric>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/gemm.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/quantize/block_panel.h"

namespace tenon::cpu {
namespace {

constexpr size_t kWeights = 1;
constexpr size_t kScales = 2;
constexpr size_t kZeros = 3;
constexpr size_t kGroups = 4;
constexpr size_t kBias = 5;

class BlockProduct {
 public:
  explicit BlockProduct(const PrepareContext& context)
      : layout_(PanelLayoutOf(IsaOf(context))),
        depth_(context.attributes().Int("K")),
        columns_(context.attributes().Int("N")),
        block_size_(context.attributes().Int("block_size")),
        blocks_(CeilDiv(depth_, block_size_)),
        bits_(static_cast<int>(context.attributes().Int("bits"))),
        quantizes_(context.attributes().Int("accuracy_level") == 4 && bits_ > 2 &&
                   !context.input(kGroups) && SettingsOf(context).dot_products) {
    for (const size_t index : {kWeights, kScales, kZeros}) {
      if (!context.IsConstant(index)) continue;
      RequireSize(context, index);
      packed_[index] = context.Pack<float>(
          index, Text("blocks ", Dims{static_cast<int64_t>(index), columns_, blocks_, bits_}),
          PackedSize(index), [&](float* buffer) { Pack(context, index, buffer); });
    }
  }

  void Run(const KernelContext& context) const {
    const BlockWeights weights = {blocks_,
                                  block_size_,
                                  bits_,
                                  reinterpret_cast<const uint32_t*>(Packed(context, kWeights)),
                                  Packed(context, kScales),
                                  Packed(context, kZeros)};
    const int64_t rows = context.output(0).count() / columns_;
    const int64_t depth = blocks_ * block_size_;
    const float* a = context.Input<float>(0).data();
    if (depth != depth_) {
      auto* padded = context.Scratch<float>(rows * depth);
      for (int64_t i = 0; i < rows; ++i) {
        std::fill_n(std::copy_n(a + i * depth_, depth_, padded + i * depth), depth - depth_, 0.0F);
      }
      a = padded;
    }
    // Unpacking a weight costs as much as multiplying it by a few rows. With more rows, it is
    // faster to dequantize each panel once and use the float32 product.
    if (context.input(kGroups) || (!quantizes_ && rows > kTileRows)) {
      return ThroughFloats(context, weights, a, rows);
    }

    const BlockRows staged = Stage(context, weights, a, rows * blocks_);
    const float* bias = context.Input<float>(kBias).data();
    float* c = context.Output<float>(0).data();
    ForEachPanel(context, {1, rows, columns_, depth / (quantizes_ ? 4 : 1)},
                 [&](int64_t, int64_t panel, int64_t begin, int64_t end) {
                   const int64_t first = panel * layout_.width;
                   MultiplyBlockPanel(IsaOf(context), weights, panel, staged, begin, end,
                                      bias != nullptr ? bias + first : nullptr, c + first, columns_,
                                      std::min(layout_.width, columns_ - first));
                 });
  }

 private:
  // Returns how many words or floats one column has in the packed form of input `index`.
  int64_t Height(size_t index) const {
    return index == kWeights ? blocks_ * block_size_ * bits_ / 32 : blocks_;
  }
  int64_t PackedSize(size_t index) const {
    return layout_.count(columns_) * layout_.width * Height(index);
  }
  // Returns the bytes of packed zero points for one column. Each column starts at a whole byte.
  int64_t ZeroBytes() const { return CeilDiv(blocks_ * bits_, 8); }

  void RequireSize(const Context& context, size_t index) const {
    const TensorView input = context.input(index);
    const int64_t each = index == kWeights                           ? 4 * Height(index)
                         : index == kZeros && input.type() == kUint8 ? ZeroBytes()
                                                                     : blocks_;
    Require(input.count() == columns_ * each, "\"", input.name(), "\" should have ", columns_,
            " by ", each, " elements, but has shape ", input.shape());
  }

  void Pack(const Context& context, size_t index, float* packed) const {
    const TensorView input = context.input(index);
    const int64_t height = Height(index);
    ParallelItems(context, layout_.count(columns_), layout_.width * height, [&](int64_t panel) {
      const int64_t first = panel * layout_.width;
      const int64_t panel_columns = std::min(layout_.width, columns_ - first);
      float* target = packed + first * height;
      if (panel_columns < layout_.width) std::fill_n(target, layout_.width * height, 0.0F);
      if (index == kWeights || input.type() == kFloat32) {
        return TransposeWords(static_cast<const std::byte*>(input.data()) + 4 * first * height,
                              height, target, layout_.width, height, panel_columns);
      }
      const bool is_packed = input.type() == kUint8;
      const ElementType type = !is_packed || bits_ == 8 ? input.type()
                               : bits_ == 4             ? kUint4
                                                        : kUint2;
      const int64_t stride = is_packed ? ZeroBytes() * 8 / bits_ : blocks_;
      for (int64_t i = 0; i < height * panel_columns; ++i) {
        target[i / panel_columns * layout_.width + i % panel_columns] =
            static_cast<float>(LoadNumber(
                type, input.data(), (first + i % panel_columns) * stride + i / panel_columns));
      }
    });
  }

  const float* Packed(const KernelContext& context, size_t index) const {
    if (packed_[index] != nullptr || !context.input(index)) return packed_[index];
    RequireSize(context, index);
    auto* buffer = context.Scratch<float>(PackedSize(index));
    Pack(context, index, buffer);
    return buffer;
  }

  BlockRows Stage(const Context& context, const BlockWeights& weights, const float* a,
                  int64_t count) const {
    auto* sums = context.Scratch<float>(2 * count);
    if (!quantizes_) {
      for (int64_t i = 0; i < count; ++i) {
        sums[i] = std::reduce(a + i * block_size_, a + (i + 1) * block_size_);
      }
      return {a, sums, nullptr};
    }
    auto* bytes = context.Scratch<int8_t>(count * block_size_);
    ParallelRanges(context, count, block_size_, [&](int64_t begin, int64_t end) {
      QuantizeBlocks(IsaOf(context), weights, a + begin * block_size_, end - begin,
                     bytes + begin * block_size_, sums + begin, sums + count + begin);
    });
    return {bytes, sums, sums + count};
  }

  // Checks and returns g_idx, which may be absent. For each row of the weights, it names the block
  // whose scale and zero point apply.
  std::span<const int32_t> Groups(const KernelContext& context) const {
    const std::span<const int32_t> groups = context.Input<int32_t>(kGroups);
    Require(!context.input(kGroups) || std::ssize(groups) >= depth_, "g_idx should have ", depth_,
            " elements, but has ", groups.size());
    for (const int32_t group : groups) {
      Require(group >= 0 && group < blocks_, "g_idx names block ", group, " of ", blocks_);
    }
    return groups;
  }

  // Like DequantizePanel, but with each row's block taken from g_idx.
  void DequantizeGroups(const BlockWeights& weights, std::span<const int32_t> groups, int64_t panel,
                        int64_t width, float* target) const {
    const int in_a_word = 32 / bits_;
    const uint32_t mask = (1U << bits_) - 1;
    const auto middle = static_cast<float>(1 << (bits_ - 1));
    for (int64_t k = 0; k < depth_; ++k) {
      const uint32_t* words =
          weights.words + (panel * Height(kWeights) + k / in_a_word) * layout_.width;
      const int64_t first = (panel * blocks_ + groups[k]) * layout_.width;
      const auto shift = static_cast<int>(k % in_a_word) * bits_;
      for (int64_t j = 0; j < width; ++j) {
        const float zero = weights.zeros != nullptr ? weights.zeros[first + j] : middle;
        target[k * width + j] =
            (static_cast<float>(words[j] >> shift & mask) - zero) * weights.scales[first + j];
      }
    }
  }

  void ThroughFloats(const KernelContext& context, const BlockWeights& weights, const float* a,
                     int64_t rows) const {
    const int64_t depth = blocks_ * block_size_;
    auto* buffers = context.Scratch<float>(context.threads() * depth * layout_.width);
    const std::span<const int32_t> groups = Groups(context);
    const Epilogue epilogue = {.bias = context.Input<float>(kBias).data()};
    context.ParallelFor(layout_.count(columns_), [&](int64_t panel, int worker) {
      const int64_t first = panel * layout_.width;
      const int64_t panel_columns = std::min(layout_.width, columns_ - first);
      float* buffer = buffers + worker * depth * layout_.width;
      if (groups.empty()) {
        DequantizePanel(IsaOf(context), weights, panel, layout_.padded(panel_columns), buffer);
      } else {
        DequantizeGroups(weights, groups, panel, layout_.padded(panel_columns), buffer);
      }
      const Product product = {.rows = rows,
                               .columns = panel_columns,
                               .depth = depth_,
                               .a = a,
                               .a_stride = depth,
                               .b = buffer,
                               .c = context.Output<float>(0).data() + first,
                               .c_stride = columns_,
                               .epilogue = epilogue.From(first, 0)};
      MultiplyPanel(IsaOf(context), product, 0, 0, rows);
    });
  }

  PanelLayout layout_;
  int64_t depth_;
  int64_t columns_;
  int64_t block_size_;
  int64_t blocks_;
  int bits_;
  bool quantizes_;  // Whether the rows of A are quantized to int8, which accuracy_level 4 allows.
  std::array<const float*, kZeros + 1> packed_{};
};

}  // namespace

void CheckMatMulNBits(PrepareContext& context) {
  const Attributes attributes = context.attributes();
  const int64_t bits = attributes.Int("bits");
  const int64_t block_size = attributes.Int("block_size");
  if (bits != 2 && bits != 4 && bits != 8) {
    Fail(TENON_UNSUPPORTED, "no kernel for weights of ", bits, " bits");
  }
  if (attributes.Flag("weight_prepacked")) {
    Fail(TENON_UNSUPPORTED, "no kernel for weights that are prepacked for a GPU");
  }
  Require(block_size > 0 && block_size % 16 == 0 && block_size <= 1 << 16, "block_size is ",
          block_size, ", not a multiple of 16 up to 65536");
  for (const char* name : {"K", "N"}) {
    Require(attributes.Int(name) > 0 && attributes.Int(name) < 1 << 30, name, " is ",
            attributes.Int(name), ", not between 0 and 2^30");
  }
}

Kernel MakeMatMulNBits(PrepareContext& context) {
  return {[product = BlockProduct(context)](KernelContext& run) { product.Run(run); }};
}

}  // namespace tenon::cpu
