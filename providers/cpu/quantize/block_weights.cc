#include "providers/cpu/quantize/block_weights.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/matmul/gemm_panel.h"

namespace tenon::cpu {
namespace {

// A is staged if it is rounded, reordered or padded.
Weights::Staging StagingOf(const BlockSource& source) {
  const BlockFormat& format = source.format;
  if (format.rounds_input) {
    return {format.blocks * format.rounded_words(), format.block_size * format.bits};
  }
  return {source.order.empty() && source.depth == format.depth() ? 0 : format.depth()};
}

class BlockWeights final : public Weights {
 public:
  BlockWeights(Isa isa, BlockSource source, const float* packed)
      : Weights(isa, source.depth, source.columns, StagingOf(source)),
        layout_(PanelLayoutOf(isa)),
        format_(source.format),
        order_(std::move(source.order)),
        packed_(packed) {}

  void Stage(const float* rows, int64_t stride, int64_t count, float* staged,
             int64_t staged_stride) const override {
    for (int64_t i = 0; i < count; ++i, rows += stride, staged += staged_stride) {
      if (format_.rounds_input) {
        RoundBlocks(isa(), format_, rows, depth(), staged);
      } else if (order_.empty()) {
        std::fill(std::copy_n(rows, depth(), staged), staged + format_.depth(), 0.0F);
      } else {
        std::ranges::transform(order_, staged, [&](int32_t k) { return k >= 0 ? rows[k] : 0; });
      }
    }
  }

  int64_t BufferSize(int64_t rows) const override {
    return Expands(rows) ? ExpansionSize(isa(), format_.depth()) : 0;
  }

  void MultiplyPanel(const Product& product, const PanelTask& task) const override {
    const int64_t panel_size = format_.blocks * format_.block_rows() * layout_.width;
    const float* panel =
        packed_ + (product.matrix * layout_.count(columns()) + task.panel) * panel_size;
    if (!Expands(product.rows)) return MultiplyBlockPanel(isa(), format_, product, task, panel);
    const auto dequantize = [&](int64_t first_row, int64_t rows, float* target) {
      DequantizeRows(isa(), format_, panel, first_row, rows,
                     layout_.width_of(task.panel, columns()), target);
    };
    Product padded = product;
    padded.depth = format_.depth();
    MultiplyEncodedPanel(isa(), padded, task, {panel, 4 * panel_size / padded.depth, dequantize});
  }

  int64_t depth_words() const override { return depth() / (format_.rounds_input ? 4 : 1); }
  std::string note() const override {
    return Text("kept at ", format_.bits, " bits, in blocks of ", format_.block_size,
                format_.rounds_input ? ", with the input rounded to int8" : "");
  }

 private:
  // Unpacking a weight costs as much as multiplying it by a few rows. With more rows, it is faster
  // to dequantize each panel once.
  bool Expands(int64_t rows) const { return !format_.rounds_input && rows > kTileRows; }

  PanelLayout layout_;
  BlockFormat format_;
  std::vector<int32_t> order_;
  const float* packed_;
};

}  // namespace

void BlockPanel::SetRow(int64_t row, const uint8_t* __restrict codes) const {
  const int64_t bit = row % format.block_size * format.bits;
  uint32_t* __restrict target = words(row / format.block_size) + bit / 32 * width;
  const int64_t count = columns;
  for (int64_t j = 0; j < count; ++j) target[j] |= uint32_t{codes[j]} << bit % 32;
}

void BlockPanel::SetColumn(int64_t column, const uint8_t* codes) const {
  const int bits = format.bits;
  for (int64_t block = 0; block < format.blocks; ++block) {
    uint32_t* target = words(block) + column;
    for (const uint8_t* end = codes + format.block_size; codes < end; target += width) {
      uint32_t word = 0;
      for (int shift = 0; shift < 32; shift += bits) word |= uint32_t{*codes++} << shift;
      *target = word;
    }
  }
}

void BlockPanel::CopyColumns(const void* source, int64_t stride) const {
  const int64_t in_block = format.block_size * format.bits / 32;
  for (int64_t block = 0; block < format.blocks; ++block) {
    TransposeWords(static_cast<const std::byte*>(source) + 4 * block * in_block, stride / 4,
                   words(block), width, in_block, columns);
  }
}

SharedWeights PackBlocks(const Packer& packer, BlockSource source,
                         absl::FunctionRef<void(const BlockPanel&)> fill) {
  const Context& context = packer.context();
  const BlockFormat& format = source.format;
  const PanelLayout layout = PanelLayoutOf(IsaOf(context));
  const int64_t panels = layout.count(source.columns);
  const int64_t panel_size = format.blocks * format.block_rows() * layout.width;

  // Nodes share the packed form only if they share the scales and zero points too. So each of those
  // is packed as a number that identifies it, which also tells the host that it may free them.
  std::string name = Text("blocks ", source.layout,
                          Dims{format.bits, format.block_size, source.depth, source.columns,
                               format.rounds_input ? 1 : 0});
  for (const size_t index : std::span(source.inputs).subspan(1)) {
    if (packer.preparing() == nullptr || !context.input(index)) {
      name += " -";
      continue;
    }
    const auto draw = [&](int64_t* number) {
      *number = ++context.provider<Settings>().last_number;
    };
    name += Text(" ", *packer.preparing()->Pack<int64_t>(index, "number", 1, draw));
  }
  const int64_t count = source.count * panels;
  const float* packed = packer.Pack(source.inputs[0], name, count * panel_size, [&](float* all) {
    ParallelItems(context, count, panel_size, [&](int64_t i) {
      std::fill_n(all + i * panel_size, panel_size, 0.0F);
      fill({format, i / panels, i % panels * layout.width,
            layout.columns_in(i % panels, source.columns), layout.width, all + i * panel_size});
    });
  });
  return std::make_shared<BlockWeights>(IsaOf(context), std::move(source), packed);
}

}  // namespace tenon::cpu
