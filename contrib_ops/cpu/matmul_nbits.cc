// MatMulNBits, the product with block-quantized weights. They stay at 2, 4 or 8 bits in memory.

#include <algorithm>
#include <cstring>
#include <vector>

#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/block_weights.h"
#include "providers/cpu/quantize/encodings.h"
#include "providers/cpu/quantize/quantized_tensor.h"

namespace tenon::cpu {
namespace {

// The codes, the scales and the zero points each have a row for each column of the product.
class NBitsMatrix {
 public:
  NBitsMatrix(const Context& context, size_t parameters)
      : context_(context),
        inputs_{1, parameters, parameters + 1, parameters + 2},
        depth_(context.attributes().Int("K")),
        columns_(context.attributes().Int("N")),
        block_size_(context.attributes().Int("block_size")),
        blocks_(CeilDiv(depth_, block_size_)),
        bits_(static_cast<int>(context.attributes().Int("bits"))),
        code_type_(bits_ == 8   ? kUint8
                   : bits_ == 4 ? kUint4
                                : kUint2),
        column_bytes_(blocks_ * block_size_ * bits_ / 8),
        scales_(Numbers::Of(context.input(parameters))) {
    RequireSize(context.input(1), column_bytes_);
    RequireSize(context.input(parameters), blocks_);
    if (const TensorView zeros = context.input(parameters + 1)) {
      // Packed zero points of each column start at a whole byte.
      const bool is_packed = zeros.type() == kUint8;
      const int64_t zero_bytes = CeilDiv(blocks_ * bits_, 8);
      RequireSize(zeros, is_packed ? zero_bytes : blocks_);
      zeros_ = {is_packed ? code_type_ : zeros.type(), zeros.data()};
      zero_stride_ = is_packed ? zero_bytes * 8 / bits_ : blocks_;
    }
    for (int64_t block = 0; block < blocks_; ++block) source_blocks_.push_back(block);
  }

  SharedWeights Pack(const Packer& packer) {
    if (const TensorView groups = context_.input(inputs_[3])) {
      const auto copy = [&](float* words) { std::memcpy(words, groups.data(), groups.bytes()); };
      const float* kept = packer.Pack(inputs_[3], "groups", groups.count(), copy);
      SortByGroup({reinterpret_cast<const int32_t*>(kept), static_cast<size_t>(groups.count())});
    }
    // accuracy_level 4 allows rounding the input to int8.
    const bool rounds_input = context_.attributes().Int("accuracy_level") == 4 && bits_ > 2 &&
                              !context_.input(inputs_[3]) && SettingsOf(context_).dot_products;
    const BlockSource source = {
        .format = {.bits = bits_,
                   .block_size = block_size_,
                   .blocks = std::ssize(source_blocks_),
                   .has_zeros = static_cast<bool>(context_.input(inputs_[2])),
                   .zero = static_cast<float>(1 << (bits_ - 1)),
                   .rounds_input = rounds_input},
        .depth = depth_,
        .columns = columns_,
        .order = order_,
        .inputs = inputs_};
    return PackBlocks(packer, source, [&](const BlockPanel& panel) {
      CopyCodes(panel);
      CopyParameters(panel);
    });
  }

 private:
  void RequireSize(TensorView input, int64_t each) const {
    Require(input.count() == columns_ * each, "\"", input.name(), "\" should have ", columns_,
            " by ", each, " elements, but has shape ", input.shape());
  }

  // g_idx names the block whose scale and zero point apply to each row. This reorders the rows, so
  // that those of one block are adjacent. A block with too many rows is repeated, and one with too
  // few is padded.
  void SortByGroup(std::span<const int32_t> groups) {
    Require(std::ssize(groups) >= depth_, "g_idx should have ", depth_, " elements, but has ",
            groups.size());
    std::vector<std::vector<int32_t>> rows(blocks_);
    for (int32_t k = 0; k < std::ssize(groups); ++k) {
      Require(groups[k] >= 0 && groups[k] < blocks_, "g_idx names block ", groups[k], " of ",
              blocks_);
      if (k < depth_) rows[groups[k]].push_back(k);
    }
    source_blocks_.clear();
    for (int64_t block = 0; block < blocks_; ++block) {
      order_.insert(order_.end(), rows[block].begin(), rows[block].end());
      source_blocks_.resize(CeilDiv(std::ssize(order_), block_size_), block);
      order_.resize(source_blocks_.size() * block_size_, -1);
    }
  }

  void CopyCodes(const BlockPanel& panel) const {
    const auto* first =
        static_cast<const uint8_t*>(context_.input(1).data()) + panel.first_column * column_bytes_;
    if (order_.empty()) return panel.CopyColumns(first, column_bytes_);
    std::vector<uint8_t> given(depth_);
    std::vector<uint8_t> sorted(order_.size());
    for (int64_t j = 0; j < panel.columns; ++j) {
      Numbers{code_type_, first + j * column_bytes_}.ReadCodes(0, depth_, given.data());
      std::ranges::transform(order_, sorted.begin(),
                             [&](int32_t k) { return k >= 0 ? given[k] : 0; });
      panel.SetColumn(j, sorted.data());
    }
  }

  void CopyParameters(const BlockPanel& panel) const {
    std::vector<float> row(blocks_);
    for (int64_t j = 0; j < panel.columns; ++j) {
      const int64_t column = panel.first_column + j;
      scales_.Read(column * blocks_, blocks_, row.data());
      for (int64_t i = 0; i < panel.format.blocks; ++i) panel.scales(i)[j] = row[source_blocks_[i]];
      if (zeros_.data == nullptr) continue;
      zeros_.Read(column * zero_stride_, blocks_, row.data());
      for (int64_t i = 0; i < panel.format.blocks; ++i) panel.zeros(i)[j] = row[source_blocks_[i]];
    }
  }

  const Context& context_;
  std::vector<size_t> inputs_;  // The codes, the scales, the zero points and g_idx.
  int64_t depth_;
  int64_t columns_;
  int64_t block_size_;
  int64_t blocks_;
  int bits_;
  ElementType code_type_;
  int64_t column_bytes_;
  Numbers scales_;
  Numbers zeros_;
  int64_t zero_stride_ = 0;
  std::vector<int32_t> order_;
  std::vector<int64_t> source_blocks_;  // For each packed block, the block of its scale.
};

}  // namespace

NodeWeights NBitsWeightsOf(const PrepareContext& context, size_t parameters) {
  return NodeWeights::Packing(
      context, {1, parameters, parameters + 1, parameters + 2},
      [=](const Packer& packer) { return NBitsMatrix(packer.context(), parameters).Pack(packer); });
}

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
  constexpr size_t kBias = 5;
  return ProductKernel(NBitsWeightsOf(context, kOwnParameters), kBias);
}

}  // namespace tenon::cpu
