// The lowered ElementwiseChain: consecutive elementwise operators, fused into one pass over memory.
//
// For Tanh(x * a + b), the kernel multiplies a strip of 1024 elements, adds b to that strip,
// applies Tanh to it, and only then starts the next strip. The intermediate values never leave the
// level-1 cache.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kStripLength = 1024;

// A chain refers only to the vector code of the operators that this build keeps for float32. Their
// own kernels link that code anyway, so chains add none of it to a reduced build.
constexpr bool kKeepsActivations =
    (kOnnxClipTypes | kOnnxErfTypes | kOnnxExpTypes | kOnnxGeluTypes | kOnnxHardSigmoidTypes |
     kOnnxHardSwishTypes | kOnnxLeakyReluTypes | kOnnxReluTypes | kOnnxSigmoidTypes |
     kOnnxSqrtTypes | kOnnxSwishTypes | kOnnxTanhTypes)
        .contains(kFloat32);

template <TypeSet kTypes, Arithmetic kOperation>
RowFunction IfKept(Isa isa) {
  if constexpr (kTypes.contains(kFloat32)) return FloatArithmetic<kOperation>(isa);
  return nullptr;
}

// One operator of the chain. Its `operands` index the Row that the whole chain works on, except
// that 0 means the result of the previous link.
struct Link {
  RowFunction arithmetic = nullptr;  // If this is null, the link applies `activation`.
  Activation activation{};
  std::array<size_t, 2> operands{};
};

// Returns null unless `op` is arithmetic that has vector code in this build.
RowFunction ArithmeticOf(Isa isa, std::string_view op) {
  using enum Arithmetic;
  if (op == "Add") return IfKept<kOnnxAddTypes, kAdd>(isa);
  if (op == "Sub") return IfKept<kOnnxSubTypes, kSubtract>(isa);
  if (op == "Mul") return IfKept<kOnnxMulTypes, kMultiply>(isa);
  return op == "Div" ? IfKept<kOnnxDivTypes, kDivide>(isa) : nullptr;
}

Activation ActivationOf(const NodeView& node) {
  std::optional<Activation> activation;
  if constexpr (kKeepsActivations) activation = ParseActivation(node.op(), node.attributes());
  if (!activation) Fail(TENON_UNSUPPORTED, node.op(), " has no vector code");
  for (const size_t index : {1, 2}) {
    const TensorView bound = node.input(index);
    if (!bound) continue;
    Require(bound.is_constant() && bound.count() == 1, "the bounds must be constant");
    (index == 1 ? activation->low : activation->high) = bound.As<const float>()[0];
  }
  return *activation;
}

class Chain {
 public:
  explicit Chain(const Context& context) : isa_(IsaOf(context)) {
    for (size_t i = 0; i < context.body_count(); ++i) {
      const NodeView node = context.body(i);
      Link& link = links_.emplace_back(ArithmeticOf(isa_, node.op()));
      if (link.arithmetic == nullptr) link.activation = ActivationOf(node);
      for (size_t side = 0; side < (link.arithmetic != nullptr ? 2 : 1); ++side) {
        link.operands[side] = OperandOf(context, node.input(side));
      }
    }
  }

  void Run(const KernelContext& context) const {
    const TensorView output = context.output(0);
    std::array<Strided, Row::kMaxOperands> operands = {Strided::Dense(output)};
    for (size_t i = 0; i < inputs_.size(); ++i) {
      operands[i + 1] = Strided::Broadcast(context.input(inputs_[i]), output.rank());
    }
    ForEachRow(context, output.shape(), std::span(operands).first(inputs_.size() + 1),
               [&](const Row& row) {
                 for (int64_t first = 0; first < row.count; first += kStripLength) {
                   RunStrip(row, first, std::min(kStripLength, row.count - first));
                 }
               });
  }

 private:
  // Returns the operand number of `value`, and registers it in `inputs_` if it is new. A value that
  // is no input of the chain is the previous link's result.
  size_t OperandOf(const Context& context, TensorView value) {
    size_t input = 0;
    while (input < context.input_count() && context.input(input).get() != value.get()) ++input;
    if (input == context.input_count()) return 0;
    if (std::ranges::count(inputs_, input) == 0) inputs_.push_back(input);
    Require(inputs_.size() < Row::kMaxOperands, "there are too many operands");
    return 1 + (std::ranges::find(inputs_, input) - inputs_.begin());
  }

  // Only the last link writes the output, which may be the memory of an input.
  void RunStrip(const Row& row, int64_t first, int64_t count) const {
    alignas(64) float strip[kStripLength];
    Row link_row;
    link_row.count = count;
    for (const Link& link : links_) {
      link_row.data[0] = &link == &links_.back() ? row.at<float>(0) + first : strip;
      for (const size_t side : {0, 1}) {
        const size_t operand = link.operands[side];
        link_row.steps[side + 1] = operand == 0 ? 1 : row.steps[operand];
        link_row.data[side + 1] =
            operand == 0 ? strip : row.at<float>(operand) + first * row.steps[operand];
      }
      if (link.arithmetic != nullptr) {
        link.arithmetic(link_row);
      } else if constexpr (kKeepsActivations) {
        const bool repeats = link_row.steps[1] == 0;
        Activate(isa_, link.activation, link_row.at<float>(1), link_row.at<float>(0),
                 repeats ? 1 : count);
        if (repeats) std::fill_n(link_row.at<float>(0), count, float{*link_row.at<float>(0)});
      }
    }
  }

  Isa isa_;
  std::vector<Link> links_;
  std::vector<size_t> inputs_;  // Operand i + 1 is the chain's input `inputs_[i]`.
};

}  // namespace

void CheckElementwiseChain(PrepareContext& context) {
  constexpr int64_t kCached = 16 << 10;
  const Chain chain(context);  // Throws if some node cannot be a link.
  const Shape shape = context.output(0).shape();
  Require(!std::ranges::all_of(shape, IsKnown) || ElementCount(shape) > kCached,
          "the values fit the cache");
  const auto may_equal = [](int64_t size, int64_t whole) { return size != 1 || whole == 1; };
  Require(std::ranges::equal(context.body(0).output(0).shape(), shape, may_equal),
          "a small value would be computed many times");
}

Kernel MakeElementwiseChain(PrepareContext& context) {
  return {.run = [chain = Chain(context)](KernelContext& run) { chain.Run(run); },
          .in_place = {UINT32_MAX}};
}

}  // namespace tenon::cpu
