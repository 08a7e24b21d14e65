#include "providers/cpu/matmul/dense_weights.h"

#include <algorithm>
#include <atomic>
#include <memory>

#include "providers/cpu/common/halves.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/matmul/half_weights.h"
#include "providers/cpu/matmul/rounded_weights.h"

namespace tenon::cpu {
namespace {

// Every dense format is made from float32 panels, one at a time, so that the whole of the weights
// is never in memory as float32.
class DensePacker {
 public:
  DensePacker(const Packer& packer, const DenseSource& source)
      : packer_(packer),
        source_(source),
        context_(packer.context()),
        isa_(IsaOf(context_)),
        layout_(PanelLayoutOf(isa_)),
        depth_(source.pieces * source.piece.depth),
        columns_(source.piece.columns),
        panels_(layout_.count(columns_)),
        matrix_size_(PackedSize(isa_, depth_, columns_)) {}

  SharedWeights AsFloats() const {
    const float* packed =
        packer_.Pack(source_.input, source_.layout, source_.count * matrix_size_, [&](float* all) {
          ParallelItems(context_, source_.count * panels_, depth_ * layout_.width, [&](int64_t i) {
            Fill(i / panels_, i % panels_, all + Start(i / panels_, i % panels_));
          });
        });
    return std::make_shared<FloatWeights>(isa_, depth_, columns_, packed);
  }

  SharedWeights AsHalves(ElementType type) const {
    const auto fill = [&](float* words) {
      ForEachFloatPanel([&](int64_t matrix, int64_t panel, const float* floats) {
        NarrowToHalves(isa_, type, floats, depth_ * layout_.width_of(panel, columns_),
                       reinterpret_cast<uint16_t*>(words) + Start(matrix, panel));
      });
    };
    const float* packed = packer_.Pack(source_.input, source_.layout + " in halves",
                                       source_.count * matrix_size_ / 2, fill);
    return std::make_shared<HalfWeights>(isa_, depth_, columns_, type,
                                         reinterpret_cast<const uint16_t*>(packed));
  }

  // Returns null if some weight cannot be rounded.
  SharedWeights AsInt16() const {
    const RoundedWeights weights(SettingsOf(context_), depth_, columns_, source_.pieces);
    const auto round = [&](float* packed) {
      std::atomic<bool> are_rounded = true;
      ForEachFloatPanel([&](int64_t matrix, int64_t panel, const float* floats) {
        if (!weights.Round(floats, matrix, panel, packed)) are_rounded = false;
      });
      return are_rounded.load();
    };
    return weights.Pack(*packer_.preparing(), source_.input, source_.layout, source_.count, round);
  }

 private:
  int64_t Start(int64_t matrix, int64_t panel) const {
    return matrix * matrix_size_ + panel * layout_.width * depth_;
  }

  void Fill(int64_t matrix, int64_t panel, float* target) const {
    const TensorView elements = ElementsOf(context_.input(source_.input));
    Matrix whole = source_.piece;
    whole.data = elements.data();
    whole.type = elements.type();
    const int64_t piece_size = whole.depth * layout_.width_of(panel, columns_);
    for (int64_t i = 0; i < source_.pieces; ++i, target += piece_size) {
      const Matrix piece = whole.Advanced(source_.first + matrix * source_.matrix_stride + i);
      if (kKeepsHalves && piece.type != kFloat32) {
        PackWidenedPanel(isa_, piece, panel, target);
      } else {
        PackPanel(isa_, piece, panel, target);
      }
    }
  }

  void ForEachFloatPanel(
      absl::FunctionRef<void(int64_t matrix, int64_t panel, const float* floats)> use) const {
    const int64_t size = depth_ * layout_.width_of(0, columns_);
    auto* buffers = context_.Scratch<float>(context_.threads() * size);
    context_.ParallelFor(source_.count * panels_, [&](int64_t i, int worker) {
      Fill(i / panels_, i % panels_, buffers + worker * size);
      use(i / panels_, i % panels_, buffers + worker * size);
    });
  }

  const Packer& packer_;
  const DenseSource& source_;
  const Context& context_;
  Isa isa_;
  PanelLayout layout_;
  int64_t depth_;
  int64_t columns_;
  int64_t panels_;
  int64_t matrix_size_;
};

}  // namespace

int64_t RowsOf(const Context& context, int64_t columns) {
  const TensorView result = context.output(0);
  const bool is_fixed =
      result && result.has_rank() && std::ranges::all_of(result.shape(), IsKnown) && columns > 0;
  return is_fixed ? std::max<int64_t>(result.count() / columns, 1) : DenseSource::kUnknownRows;
}

DenseSource MatrixSource(const Context& context, bool is_transposed) {
  const Shape shape = context.input(1).shape();
  const int64_t last = shape.back();
  const int64_t other = shape.size() == 1 ? 1 : shape[shape.size() - 2];
  const Matrix matrix = is_transposed || shape.size() == 1 ? Matrix{nullptr, last, other, 1, last}
                                                           : Matrix{nullptr, other, last, last, 1};
  return {.layout = is_transposed ? "transposed" : "matrix",
          .piece = matrix,
          .count = ElementCount(BatchAxes(shape)),
          .matrix_stride = last * other,
          .rows = RowsOf(context, matrix.columns)};
}

// Rounding an element of A takes about as long as the product saves on 32 columns. A piece of fewer
// than 32 elements loses more by scaling its sums than it saves.
bool RoundingPays(int64_t piece, int64_t pieces, int64_t columns) {
  return piece >= 32 && pieces * columns >= 32;
}

SharedWeights PackDense(const Packer& packer, const DenseSource& source) {
  const DensePacker dense(packer, source);
  const PrepareContext* context = packer.preparing();
  if (context == nullptr) return dense.AsFloats();
  const TensorView input = context->input(source.input);
  if (input.is_sparse()) context->Constant<float>(source.input);
  const ElementType type = kKeepsHalves ? StorageTypeOf(*context, source.input) : kFloat32;
  if (type == kFloat32 && input.is_narrow()) context->Constant<float>(source.input);

  // A few rows take as long as reading the weights, which is no faster in int16 than in halves.
  const bool has_few_rows = source.rows != DenseSource::kUnknownRows && source.rows < kTileRows;
  if (RoundsToInt16(*context) && !source.must_be_lossless && (!has_few_rows || type == kFloat32) &&
      RoundingPays(source.piece.depth, source.pieces, source.piece.columns)) {
    if (SharedWeights rounded = dense.AsInt16()) return rounded;
  }
  return kKeepsHalves && type != kFloat32 ? dense.AsHalves(type) : dense.AsFloats();
}

std::string NoteOf(const Context& context, const Weights& weights) {
  const std::string note = weights.note();
  return note.empty() ? note : Text(context.input(1).name(), ": ", note);
}

}  // namespace tenon::cpu
