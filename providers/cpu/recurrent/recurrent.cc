// RNN, GRU and LSTM. One matrix product computes the input's contribution to the gates for all time
// steps. Each step then adds the product of the hidden state.

#include <algorithm>
#include <optional>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/recurrent/gate_function.h"

namespace tenon::cpu {
namespace {

enum class Cell : uint8_t { kRnn = 1, kGru = 3, kLstm = 4 };  // The value is the number of gates.

// The rows of W or R for `count` gates from gate `first` on, in each direction. Constant float32
// weights are packed once, and others in each run.
template <class T>
class GateWeights {
 public:
  GateWeights(const PrepareContext& context, size_t input, Cell cell, int64_t first, int64_t count)
      : input_(input), gates_(static_cast<int64_t>(cell)), first_(first), count_(count) {
    if (!RightMatrix<T>::kIsPacked || !context.IsConstant(input) ||
        context.input(input).rank() != 3) {
      return;
    }
    const Shape shape = context.input(input).shape();
    // The rounding errors of the state's product would add up over the steps.
    packed_ = PackDense(Packer(context),
                        {.input = input,
                         .layout = Text("gates ", first, " to ", first + count, " of ", gates_),
                         .piece = Source(context, 0),
                         .first = first * (shape[1] / gates_) * shape[2],
                         .count = shape[0],
                         .matrix_stride = shape[1] * shape[2],
                         .must_be_lossless = input == 2});
  }

  RightMatrix<T> Of(const Context& context, int64_t direction) const {
    if (packed_) return {*packed_, direction};
    const Matrix source = Source(context, direction);
    const int64_t size = RightMatrix<T>::BufferSize(IsaOf(context), source.depth, source.columns);
    return RightMatrix<T>::Packing(context, source, context.Scratch<T>(size));
  }

 private:
  Matrix Source(const Context& context, int64_t direction) const {
    const TensorView weights = context.input(input_);
    const int64_t hidden = weights.shape()[1] / gates_;
    const int64_t depth = weights.shape()[2];
    const auto* start = static_cast<const std::byte*>(weights.data());
    if (start != nullptr) start += (direction * gates_ + first_) * hidden * depth * sizeof(T);
    return {start, depth, count_ * hidden, 1, depth};
  }

  size_t input_;
  int64_t gates_;
  int64_t first_;
  int64_t count_;
  SharedWeights packed_;
};

template <class T>
struct Layer {
  Cell cell;
  GateWeights<T> of_input;
  // For a GRU, this leaves out the candidate gate, whose weights are `of_reset_state`.
  GateWeights<T> of_state;
  std::optional<GateWeights<T>> of_reset_state;
  std::vector<GateFunction> functions;
};

// Runs one direction over all time steps.
template <class T>
class Sweep {
 public:
  Sweep(const KernelContext& context, const Layer<T>& layer, int64_t direction)
      : context_(context),
        isa_(IsaOf(context)),
        layer_(layer),
        direction_(direction),
        directions_(context.input(1).shape()[0]),
        batch_first_(context.attributes().Flag("layout")),
        steps_(context.input(0).shape()[batch_first_ ? 1 : 0]),
        batch_(context.input(0).shape()[batch_first_ ? 0 : 1]),
        hidden_(context.input(2).shape()[2]),
        width_(static_cast<int64_t>(layer.cell) * hidden_),
        clip_(context.attributes().Float("clip", INFINITY)),
        resets_after_(context.attributes().Flag("linear_before_reset")),
        couples_input_forget_(context.attributes().Flag("input_forget")),
        lengths_(context.Input<int32_t>(4)),
        peepholes_(context.input(7) ? context.Input<T>(7).data() + 3 * direction * hidden_
                                    : nullptr),
        y_(context.output(0) ? context.Output<T>(0).data() : nullptr),
        h_(Initial(5)),
        c_(Initial(6)) {
    for (const int32_t length : lengths_) {
      Require(length >= 0 && length <= steps_, "the length ", length, " is out of range");
    }
  }

  void Run() {
    T* all = GatesOfInputs();
    RightMatrix<T> of_state = layer_.of_state.Of(context_, direction_);
    std::optional<RightMatrix<T>> of_reset_state;
    if (layer_.of_reset_state) of_reset_state = layer_.of_reset_state->Of(context_, direction_);
    const bool is_backward =
        direction_ == 1 || context_.attributes().String("direction") == "reverse";
    ForEachWithOwnScratch(context_, steps_, [&](int64_t step, const Context& own) {
      const int64_t t = is_backward ? steps_ - 1 - step : step;
      const Rows<T> gates = {all + t * (batch_first_ ? 1 : batch_) * width_,
                             (batch_first_ ? steps_ : 1) * width_};
      of_state.Multiply(&own, batch_, {h_, hidden_}, gates, /*adds=*/true);
      of_state.ReverseOrder();
      if (of_reset_state) AddResetState(own, *of_reset_state, gates);
      ParallelRanges(own, batch_, width_, [&](int64_t begin, int64_t end) {
        Vectorized<AdvanceRows>(isa_)(*this, t, gates, begin, end);
      });
    });
    for (const size_t index : {1, 2}) {
      for (int64_t b = 0; context_.output(index) && b < batch_; ++b) {
        CopyOrZero(lengths_.empty() || lengths_[b] > 0, (index == 1 ? h_ : c_) + b * hidden_,
                   context_.Output<T>(index).data() + StateOffset(b));
      }
    }
  }

 private:
  // Takes some sequences of the batch through the time step t.
  static void AdvanceRows(const Sweep& sweep, int64_t t, Rows<T> gates, int64_t begin,
                          int64_t end) {
    for (int64_t b = begin; b < end; ++b) sweep.AdvanceRow(t, gates.at(b), b);
  }

  void AdvanceRow(int64_t t, T* gates, int64_t b) const {
    const bool is_inside = lengths_.empty() || t < lengths_[b];
    if (is_inside) Advance(gates, h_ + b * hidden_, c_ + b * hidden_);
    if (y_ == nullptr) return;
    const int64_t row = batch_first_ ? (b * steps_ + t) * directions_ + direction_
                                     : (t * directions_ + direction_) * batch_ + b;
    CopyOrZero(is_inside, h_ + b * hidden_, y_ + row * hidden_);
  }

  int64_t StateOffset(int64_t b) const {
    return (batch_first_ ? b * directions_ + direction_ : direction_ * batch_ + b) * hidden_;
  }

  // Copies one row of the state to `target`, or writes zeros if `has_value` is false.
  void CopyOrZero(bool has_value, const T* row, T* target) const {
    if (has_value) {
      std::copy_n(row, hidden_, target);
    } else {
      std::fill_n(target, hidden_, T{});
    }
  }

  T* Initial(size_t index) const {
    T* state = context_.Scratch<T>(CheckedCount({batch_, hidden_}));
    const std::span<const T> given = context_.Input<T>(index);
    for (int64_t b = 0; b < batch_; ++b) {
      CopyOrZero(!given.empty(), given.empty() ? nullptr : &given[StateOffset(b)],
                 state + b * hidden_);
    }
    return state;
  }

  // Returns this direction's bias for the input, which is followed by the bias for the state.
  // Returns null if the node has no bias.
  const T* Bias() const {
    return context_.input(3) ? context_.Input<T>(3).data() + 2 * direction_ * width_ : nullptr;
  }

  T* GatesOfInputs() const {
    T* gates = context_.Scratch<T>(CheckedCount({steps_, batch_, width_}));
    const T* bias = Bias();
    const int64_t both = resets_after_ ? 2 * hidden_ : width_;
    for (int64_t row = 0; bias != nullptr && row < steps_ * batch_; ++row) {
      if (row > 0) std::copy_n(gates, width_, gates + row * width_);
      for (int64_t j = 0; row == 0 && j < width_; ++j) {
        gates[j] = bias[j] + (j < both ? bias[width_ + j] : 0);
      }
    }
    layer_.of_input.Of(context_, direction_)
        .Multiply(&context_, steps_ * batch_,
                  {context_.Input<T>(0).data(), context_.input(0).shape()[2]}, {gates, width_},
                  /*adds=*/bias != nullptr);
    return gates;
  }

  [[gnu::noinline]] void Activate(size_t which, T* values, int64_t count, bool clips = true) const {
    for (int64_t i = 0; clips && clip_ < INFINITY && i < count; ++i) {
      values[i] = std::min(std::max(values[i], -clip_), clip_);
    }
    const size_t each = layer_.cell == Cell::kRnn ? 1 : static_cast<size_t>(layer_.cell) - 1;
    layer_.functions[direction_ * each + which].Apply(isa_, values, count);
  }

  // Adds the state's contribution to a GRU's candidate gate. The gates are in the order update,
  // reset, candidate. The reset gate multiplies the state before the matrix product or, with
  // linear_before_reset, the result of that product.
  void AddResetState(const Context& step, const RightMatrix<T>& weights, Rows<T> gates) const {
    for (int64_t b = 0; b < batch_; ++b) Activate(0, gates.at(b), 2 * hidden_);
    T* spare = c_;
    const T* bias = Bias();
    if (resets_after_) weights.Multiply(&step, batch_, {h_, hidden_}, {spare, hidden_});
    for (int64_t b = 0; b < batch_; ++b) {
      T* reset = gates.at(b) + hidden_;
      for (int64_t j = 0, i = b * hidden_; j < hidden_; ++j, ++i) {
        if (resets_after_) {
          reset[hidden_ + j] +=
              reset[j] * (spare[i] + (bias != nullptr ? bias[width_ + 2 * hidden_ + j] : 0));
        } else {
          spare[i] = reset[j] * h_[i];
        }
      }
    }
    if (!resets_after_) {
      weights.Multiply(&step, batch_, {spare, hidden_}, {gates.data + 2 * hidden_, gates.stride},
                       /*adds=*/true);
    }
  }

  void Advance(T* gates, T* h, T* c) const {
    if (layer_.cell == Cell::kLstm) return AdvanceLstm(gates, h, c);
    const bool is_gru = layer_.cell == Cell::kGru;
    T* candidate = gates + width_ - hidden_;
    Activate(is_gru ? 1 : 0, candidate, hidden_);
    for (int64_t j = 0; j < hidden_; ++j) {
      h[j] = is_gru ? (1 - gates[j]) * candidate[j] + gates[j] * h[j] : candidate[j];
    }
  }

  // The gates are in the order input, output, forget, candidate. The first three may have peephole
  // connections to the cell state.
  void AdvanceLstm(T* gates, T* h, T* c) const {
    const int64_t n = hidden_;
    const auto look_at_cell = [&](int64_t gate) {
      for (int64_t j = 0; j < n; ++j) gates[gate * n + j] += peepholes_[gate * n + j] * c[j];
      Activate(0, gates + gate * n, n);
    };
    if (peepholes_ == nullptr) {
      Activate(0, gates, 3 * n);
    } else {
      for (const int64_t gate : {0, 2}) look_at_cell(gate);
    }
    Activate(1, gates + 3 * n, n);
    for (int64_t j = 0; couples_input_forget_ && j < n; ++j) gates[2 * n + j] = 1 - gates[j];
    TENON_INDEPENDENT
    for (int64_t j = 0; j < n; ++j) {
      h[j] = c[j] = gates[2 * n + j] * c[j] + gates[j] * gates[3 * n + j];
    }
    if (peepholes_ != nullptr) look_at_cell(1);
    Activate(2, h, n, /*clips=*/false);
    for (int64_t j = 0; j < n; ++j) h[j] *= gates[n + j];
  }

  const KernelContext& context_;
  Isa isa_;
  const Layer<T>& layer_;
  int64_t direction_;
  int64_t directions_;
  bool batch_first_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t width_;  // The number of columns in all gates together.
  T clip_;
  bool resets_after_;
  bool couples_input_forget_;
  std::span<const int32_t> lengths_;
  const T* peepholes_;
  T* y_;
  T* h_;
  T* c_;
};

template <TypeSet kTypes>
Kernel Recurrent(const PrepareContext& context, Cell cell,
                 std::initializer_list<GateFunction::Kind> defaults) {
  const int64_t directions = context.attributes().String("direction") == "bidirectional" ? 2 : 1;
  const auto gates = static_cast<int64_t>(cell);
  Kernel kernel;
  Dispatch<kTypes>(context.input(0).type(), [&]<class T> {
    Layer<T> layer = {cell,
                      {context, 1, cell, 0, gates},
                      {context, 2, cell, 0, cell == Cell::kGru ? 2 : gates},
                      std::nullopt,
                      GateFunction::ListOf(context.attributes(), defaults, directions)};
    if (cell == Cell::kGru) layer.of_reset_state.emplace(context, 2, cell, 2, 1);
    kernel.run = [=](KernelContext& run) {
      for (int64_t direction = 0; direction < directions; ++direction) {
        Sweep<T>(run, layer, direction).Run();
      }
    };
  });
  return kernel;
}

}  // namespace

Kernel MakeRnn(PrepareContext& context) {
  return Recurrent<kOnnxRNNTypes>(context, Cell::kRnn, {GateFunction::kTanh});
}

Kernel MakeGru(PrepareContext& context) {
  return Recurrent<kOnnxGRUTypes>(context, Cell::kGru,
                                  {GateFunction::kSigmoid, GateFunction::kTanh});
}

Kernel MakeLstm(PrepareContext& context) {
  return Recurrent<kOnnxLSTMTypes>(
      context, Cell::kLstm, {GateFunction::kSigmoid, GateFunction::kTanh, GateFunction::kTanh});
}

}  // namespace tenon::cpu
