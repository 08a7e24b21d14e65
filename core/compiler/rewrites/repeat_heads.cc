// In grouped-query attention, several heads of queries share one head of keys and values. Exporters
// repeat each shared head by Unsqueeze, Expand and Reshape, with computed shapes:
//
//   [batch, 3, length, 64]  ->  [batch, 3, 4, length, 64]  ->  [batch, 12, length, 64]
//
// These rewrites turn that into one Gather with the constant indices [0, 0, 0, 0, 1, 1, ...], which
// FuseAttention can then absorb. For the keys, PyTorch mixes the same steps with a transposition.

#include <array>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/compiler/rewrites/reshapes.h"

namespace tenon::core {
namespace {

constexpr std::array<int64_t, 4> kSwapLastAxes = {0, 1, 3, 2};

// Whether the matched Unsqueeze and Expand repeat the heads of x, so as to give this shape.
bool RepeatsHeads(const Match& match, Shape wanted) {
  constexpr int64_t kMostHeads = 1 << 12;
  if (match["x"]->tensor.rank() != 4 || match["expanded"]->tensor.rank() != 5) return false;
  const Shape x = match["x"]->shape();
  const int64_t group = match["expanded"]->shape()[2];
  return IsKnown(x[1]) && IsKnown(group) && x[1] <= kMostHeads && group <= kMostHeads &&
         SameShape(match["raised"]->shape(), Dims{x[0], x[1], 1, x[2], x[3]}) &&
         SameShape(match["expanded"]->shape(), Dims{x[0], x[1], group, x[2], x[3]}) &&
         SameShape(wanted, Dims{x[0], x[1] * group, x[2], x[3]});
}

// The same for keys, whose last two axes are swapped while their batch and heads are one axis.
bool RepeatsAndSwapsKeys(const Match& match, Shape wanted) {
  if (wanted.size() != 4 || !UnfoldsAsWanted(match, wanted)) return false;
  const Dims repeated = Permute(wanted, kSwapLastAxes);
  return SameShape(Shape(WantedShape(match.node("folded"))).last(2), Shape(repeated).last(2)) &&
         RepeatsHeads(match, repeated);
}

// A Gather that repeats the heads of `x` to fill `output`.
Node GatherHeads(Model& model, const std::string& name, Value* x, Value* output) {
  const Tensor heads = Tensor::Allocate(kInt64, output->shape().subspan(1, 1));
  for (int64_t i = 0; i < heads.count(); ++i) {
    heads.As<int64_t>()[i] = i / (heads.count() / x->shape()[1]);
  }
  Node gather("Gather", 13, {x, model.NewConstant("heads", heads)}, {output});
  gather.name = name;
  gather.attribute_list.SetInt("axis", 1);
  return gather;
}

}  // namespace

// Reshape's shape rule forgets a symbol that moves to another axis, since it may stand for zero.
// These two rewrites change no node. They restore the symbols wherever a zero would fail the model
// as it is written, so that the shapes further on can be inferred.
Proposal KeepSizesOfRepeatedHeads(const Match& match) {
  const Dims wanted = WantedShape(match.root());
  if (HasOneFreeSize(wanted) && RepeatsHeads(match, wanted)) {
    match.root().output()->tensor.SetShape(wanted);
  }
  return std::nullopt;
}

Proposal KeepSizesOfRepeatedKeys(const Match& match) {
  const Dims wanted = WantedShape(match.root());
  if (RepeatsAndSwapsKeys(match, wanted)) match.root().output()->tensor.SetShape(wanted);
  return std::nullopt;
}

Proposal GatherRepeatedHeads(const Match& match) {
  const Node& reshape = match.root();
  if (!RepeatsHeads(match, WantedShape(reshape))) return std::nullopt;
  Value* x = match["x"];
  Dims shape = reshape.output()->shape();
  Patch patch;
  if (shape[2] != x->shape()[2] || shape[3] != x->shape()[3]) {
    // If the length is zero, the Reshape copies the group size into its place. A view of x with the
    // attribute `instead_of_zero` does the same, so that even then the result keeps its shape.
    if (shape[3] <= 0) return std::nullopt;
    shape[1] = x->shape()[1];
    Node view("Reshape", reshape.opset,
              {x, match.model().NewConstant("sizes", Tensor::Ints(Dims{0, 0, 0, 0}))},
              {match.model().NewValue(x->name, Tensor(x->type(), shape))});
    view.name = match.node("expanded").name;
    view.attribute_list.SetInts("instead_of_zero", Dims{0, 0, match["expanded"]->shape()[2], 0});
    x = view.output();
    patch = Patch::Of(std::move(view), {&match.node("expanded")});
  }
  patch.nodes.push_back(GatherHeads(match.model(), reshape.name, x, reshape.output()));
  return patch;
}

Proposal GatherRepeatedKeys(const Match& match) {
  const Dims wanted = WantedShape(match.root());
  if (!RepeatsAndSwapsKeys(match, wanted)) return std::nullopt;
  const Value& folded = *match["folded"];
  Value* repeated =
      match.model().NewValue(folded.name, Tensor(folded.type(), Permute(wanted, kSwapLastAxes)));
  Patch patch = Patch::Of(GatherHeads(match.model(), folded.producer->name, match["x"], repeated),
                          {&match.node("swapped")});
  Node& transpose = patch.nodes.emplace_back(match.node("swapped"));
  transpose.inputs = {repeated};
  transpose.outputs = match.root().outputs;
  transpose.attribute_list.SetInts("perm", kSwapLastAxes);
  return patch;
}

// Exporters cut the mask to the length of the repeated keys. This measures that length on the keys
// before the Gather instead, so that attention is the only reader of the repeated ones.
Proposal MeasureKeysBeforeGather(const Match& match) {
  Value* length = match.root().output();
  Value* keys = match["keys"];
  if (length->tensor.data() == nullptr || !SameShape(length->shape(), Dims{1}) ||
      keys->tensor.rank() != 4) {
    return std::nullopt;
  }
  const int64_t symbol = length->tensor.As<const int64_t>()[0];
  if (symbol == kUnknown || keys->shape()[2] != symbol) return std::nullopt;
  Node measure = match.node("shape");
  measure.inputs = {keys};
  measure.outputs = {length};
  measure.attribute_list.SetInt("start", 2);
  measure.attribute_list.SetInt("end", 3);
  return Patch::Of(std::move(measure));
}

}  // namespace tenon::core
