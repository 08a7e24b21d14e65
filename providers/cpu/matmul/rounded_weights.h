// Weights that are rounded to 16-bit integers, for the option math=int16. rounded_panel.h explains
// the arithmetic.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/rounded_panel.h"
#include "providers/cpu/matmul/weights.h"

namespace tenon::cpu {

// Whether the session asks for 16-bit integers, and they are faster on this processor. The constant
// lets a reduced build drop their code.
inline bool RoundsToInt16(const Context& context) {
  return TENON_INT16_MATH && SettingsOf(context).int16_math;
}

// If a row of A is one piece, a product may use only the first rows of these weights. It may always
// use only their first panels.
class RoundedWeights final : public Weights {
 public:
  // A row of A has `pieces` pieces of equal length.
  RoundedWeights(const Settings& settings, int64_t depth, int64_t columns, int64_t pieces,
                 const float* packed = nullptr)
      : Weights(settings.isa, depth, columns, {Segments(depth / pieces).words(), kKind}),
        settings_(&settings),
        layout_(PanelLayoutOf(settings.isa)),
        segments_(depth / pieces),
        pieces_(pieces),
        packed_(packed) {}

  const Segments& segments() const { return segments_; }
  // The words of one packed matrix, and where a panel starts.
  int64_t matrix_size() const { return PanelRows() * layout_.padded(columns()); }
  int64_t PanelStart(int64_t matrix, int64_t panel) const {
    return matrix * matrix_size() + panel * layout_.width * PanelRows();
  }

  // Rounds a float32 panel into its place in `packed`. Returns false if it cannot be rounded.
  bool Round(const float* floats, int64_t matrix, int64_t panel, float* packed) const {
    return RoundPanel(isa(), segments_, pieces_, floats, layout_.width_of(panel, columns()),
                      packed + PanelStart(matrix, panel));
  }

  // Returns weights of these sizes, whose `count` matrices `round` has written with Round. Returns
  // null if it has failed. A last word records that, for the other nodes that share the input.
  SharedWeights Pack(const PrepareContext& context, size_t input, const std::string& layout,
                     int64_t count, absl::FunctionRef<bool(float* packed)> round) const {
    const int64_t size = count * matrix_size();
    const float* packed =
        context.Pack<float>(input, layout + " in int16", size + 1,
                            [&](float* words) { words[size] = round(words) ? 1 : 0; });
    if (packed[size] == 0) return nullptr;
    return std::make_shared<RoundedWeights>(*settings_, depth(), columns(), pieces_, packed);
  }

  void Stage(const float* pieces, int64_t stride, int64_t count, float* staged,
             int64_t staged_stride) const override {
    RoundPieces(isa(), segments_, {pieces, stride, count}, staged, staged_stride);
  }
  void MultiplyPanel(const Product& product, const PanelTask& task) const override {
    MultiplyRoundedPanel(*settings_, product, task,
                         {segments_, pieces_, packed_ + PanelStart(product.matrix, task.panel)});
  }
  int64_t depth_words() const override { return depth() / 2; }
  std::string note() const override { return "rounded to int16"; }

 private:
  static constexpr int64_t kKind = 1;

  int64_t PanelRows() const { return RoundedPanelRows(segments_, pieces_); }

  const Settings* settings_;
  PanelLayout layout_;
  Segments segments_;
  int64_t pieces_;
  const float* packed_;
};

}  // namespace tenon::cpu
