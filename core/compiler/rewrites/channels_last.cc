// Stores images with their channels last (NHWC), from each convolution on, for as far as the
// operators after it allow.
//
// A node that changes its layout writes a channels-last twin of its output, and a Transpose after
// it restores the original. The next node reads the twin if it can. That Transpose then loses its
// reader and is removed, so Transposes remain only at the edges of each region:
//
//   as written       Conv, Relu
//   after the Conv   Transpose, channels-last Conv, Transpose, Relu
//   after the Relu   Transpose, channels-last Conv, channels-last Relu, Transpose

#include <algorithm>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// The permutation [0, 2, 3, ..., 1].
Dims ToChannelsLast(size_t rank) {
  Dims order = FirstAxes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

// The permutation [0, rank - 1, 1, 2, ...]. Its element i is also where axis i is with channels
// last.
Dims ToChannelsFirst(size_t rank) {
  Dims order = FirstAxes(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

// Builds the patch that converts the root of a match.
class Conversion {
 public:
  explicit Conversion(const Match& match)
      : node(match.root()),
        match_(match),
        rank_(node.has_one_output() ? node.output()->tensor.rank() : 0) {}

  bool is_possible() const {
    return node.provider != nullptr && rank_ >= 3 &&
           (node.domain != kQuantizedDomain || (is_preferred() && HasImagesOfOneScale()));
  }
  bool is_preferred() const { return node.provider->Has(TENON_PREFERS_CHANNELS_LAST); }

  // Whether a value is made with its channels last, so that reading its twin costs nothing.
  bool IsChannelsLast(const Value* value) const {
    const Node* restore = match_.Source(value);
    return restore != nullptr && value->channels_last != nullptr &&
           restore->input(0) == value->channels_last && value->tensor.rank() == rank_;
  }

  // Whether an operand that is broadcast has its elements in the same order in both layouts.
  bool IsLayoutFree(const Value* value) const {
    if (value->is_constant() ? value->tensor.rank() > rank_ : value->tensor.rank() != rank_) {
      return false;
    }
    const Dims shape = FullShape(value);
    return shape[1] == 1 || Product(Shape(shape).subspan(2)) == 1;
  }

  // Renumbers axes for the new layout. No axes stand for all of them.
  Dims MovedAxes(Dims axes) const {
    if (axes.empty()) axes = FirstAxes(rank_);
    for (int64_t& axis : axes) axis = ToChannelsFirst(rank_)[ResolveAxis(axis, rank_)];
    return axes;
  }

  // Makes `node` read the twins of the inputs that are images, and write a twin of its output.
  Patch Finish(absl::FunctionRef<bool(size_t input)> is_image) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != nullptr && is_image(i)) node.inputs[i] = TwinOf(node.inputs[i]);
    }
    Value* output = node.output();
    node.outputs = {output->channels_last = NewTwin(output)};
    patch_.nodes.push_back(node);
    AddTranspose(output->channels_last, output, ToChannelsFirst(rank_));
    return std::move(patch_);
  }

  Node node;  // A draft of the root, for the rewrite to adapt.

 private:
  // A scale for each channel would be along another axis afterwards. Weights keep their layout.
  bool HasImagesOfOneScale() const {
    const BoundNode bound = node.Bind();
    const size_t images = node.Has(kWindow) ? 1 : node.inputs.size();
    for (size_t i = 0; i <= images; ++i) {
      const TensorView scale = i < images ? Quantization::OfInput(bound.view(), i).scale
                                          : Quantization::OfOutput(bound.view()).scale;
      if (scale && scale.count() != 1) return false;
    }
    return true;
  }

  // The value's shape with leading ones up to the node's rank.
  Dims FullShape(const Value* value) const {
    Dims shape = Dims::Filled(rank_ - value->tensor.rank(), 1);
    shape.append(value->shape());
    return shape;
  }

  Value* NewTwin(const Value* value) const {
    const Dims shape = Permute(FullShape(value), ToChannelsLast(rank_));
    return match_.model().NewValue(Text(value->name, "/channels_last"),
                                   Tensor(value->type(), shape));
  }

  Value* TwinOf(Value* value) {
    if (value->is_constant() && IsLayoutFree(value)) {
      Value* twin = NewTwin(value);
      twin->tensor.Attach(value->tensor.storage());
      twin->MakeConstant(twin->tensor);
      return twin;
    }
    for (const Node& transpose : patch_.nodes) {
      if (transpose.input(0) == value) return transpose.output();
    }
    // A twin without a source belongs to another graph, or to a patch that was refused.
    if (match_.Source(value->channels_last) != nullptr) return value->channels_last;
    Value* twin = NewTwin(value);
    if (value->graph == nullptr || value->graph == match_.root().graph ||
        value->channels_last == nullptr) {
      value->channels_last = twin;
    }
    AddTranspose(value, twin, ToChannelsLast(rank_));
    return twin;
  }

  void AddTranspose(Value* input, Value* output, Shape order) {
    Node& transpose = patch_.nodes.emplace_back(Node("Transpose", 13, {input}, {output}));
    transpose.provider = node.provider;
    transpose.attribute_list.SetInts("perm", order);
    if (is_preferred() &&
        (transpose.schema == nullptr || node.provider->Decline(transpose.Bind()))) {
      transpose.provider = &match_.providers().cpu();
    }
  }

  const Match& match_;
  size_t rank_;
  Patch patch_;
};

// Whether a value has a twin already, or the model has just moved its channels to the front.
bool HasFreeTwin(const Match& match, const Value& value) {
  if (match.Source(value.channels_last) != nullptr) return true;
  const Node* source = match.Source(&value);
  if (source == nullptr || !source->Is("Transpose")) return false;
  const std::optional<Dims> order = Permutation(*source);
  return order && order->size() >= 3 && SameShape(*order, ToChannelsFirst(order->size()));
}

bool IsFirstInput(size_t input) { return input == 0; }

// Converts an operator whose lowered form has the attribute `channels_last`. A provider that
// prefers the layout gets that attribute on whichever form it has.
Patch WithChannelsLastAttribute(Conversion& conversion) {
  Node& node = conversion.node;
  Node lowered = Lowered(node);
  const bool has_lowered_form = node.domain != kQuantizedDomain && node.provider->Lists(lowered);
  if (has_lowered_form || !conversion.is_preferred()) node = std::move(lowered);
  node.attribute_list.SetInt("channels_last", 1);
  constexpr size_t kResidualInput = 3;
  return conversion.Finish(
      [&](size_t input) { return input == 0 || (input == kResidualInput && node.Has(kEpilogue)); });
}

}  // namespace

// Only a convolution gains enough from the layout to be worth a Transpose of its input. A pool
// takes the layout if its input is at hand in that layout.
Proposal WindowToChannelsLast(const Match& match) {
  Conversion conversion(match);
  if (!conversion.is_possible() || match.root().attributes().Flag("channels_last")) {
    return std::nullopt;
  }
  const bool is_pool = match.root().op == "MaxPool" || match.root().op == "AveragePool";
  if (is_pool && !conversion.is_preferred() && !HasFreeTwin(match, *match.root().input(0))) {
    return std::nullopt;
  }
  return WithChannelsLastAttribute(conversion);
}

Proposal ChannelwiseToChannelsLast(const Match& match) {
  Conversion conversion(match);
  if (!conversion.is_possible() || match.root().attributes().Flag("training_mode") ||
      !(conversion.is_preferred() || conversion.IsChannelsLast(match["x"]))) {
    return std::nullopt;
  }
  return WithChannelsLastAttribute(conversion);
}

Proposal ElementwiseToChannelsLast(const Match& match) {
  Conversion conversion(match);
  const Node& node = match.root();
  if (!conversion.is_possible() || !conversion.IsChannelsLast(match["x"])) return std::nullopt;
  // QuantizeLinear and DequantizeLinear work elementwise only with a single scale.
  const Tensor* scale = node.Has(kElementwise) ? nullptr : &node.input(1)->tensor;
  if (scale != nullptr && (!scale->has_rank() || scale->rank() != 0)) return std::nullopt;
  const auto costs_nothing = [&](const Value* input) {
    return input == nullptr || input->tensor.rank() == 0 || conversion.IsChannelsLast(input) ||
           conversion.IsLayoutFree(input) ||
           (input->tensor.rank() == match["x"]->tensor.rank() && conversion.is_preferred() &&
            HasFreeTwin(match, *input));
  };
  if (!std::ranges::all_of(node.inputs, costs_nothing)) return std::nullopt;
  return conversion.Finish([&](size_t input) { return node.inputs[input]->tensor.rank() > 0; });
}

Proposal ConcatToChannelsLast(const Match& match) {
  Conversion conversion(match);
  const auto is_channels_last = [&](const Value* input) {
    return conversion.IsChannelsLast(input);
  };
  if (!conversion.is_possible() || !std::ranges::all_of(match.root().inputs, is_channels_last)) {
    return std::nullopt;
  }
  const Dims axis = conversion.MovedAxes({match.root().attributes().Int("axis")});
  conversion.node.attribute_list.SetInt("axis", axis[0]);
  return conversion.Finish([](size_t) { return true; });
}

// The attribute `axes` lets the scales and the sizes keep their order. If the result leaves the
// graph, it is cheaper to restore the layout before the image is enlarged.
Proposal ResizeToChannelsLast(const Match& match) {
  Conversion conversion(match);
  const Node& resize = match.root();
  const auto leaves_graph = [](const Use& use) { return use.node == nullptr; };
  if (!conversion.is_possible() || !conversion.IsChannelsLast(resize.input(0)) ||
      resize.opset < 11 || std::ranges::any_of(resize.output()->uses, leaves_graph)) {
    return std::nullopt;
  }
  conversion.node.opset = std::max(resize.opset, 18);
  conversion.node.attribute_list.SetInts("axes",
                                         conversion.MovedAxes(resize.attributes().Ints("axes")));
  return conversion.Finish(IsFirstInput);
}

Proposal ReductionToChannelsLast(const Match& match) {
  Conversion conversion(match);
  const Node& reduction = match.root();
  const Value* operand = reduction.input(1);
  if (!conversion.is_possible() || !conversion.IsChannelsLast(reduction.input(0)) ||
      (operand != nullptr && !operand->is_constant())) {
    return std::nullopt;
  }
  const Dims given = reduction.Bind().view().Ints("axes", 1);
  if (given.empty()) return std::nullopt;
  const Dims axes = conversion.MovedAxes(given);
  if (operand != nullptr) {
    conversion.node.inputs[1] = match.model().NewConstant(operand->name, Tensor::Ints(axes));
  } else {
    conversion.node.attribute_list.SetInts("axes", axes);
  }
  return conversion.Finish(IsFirstInput);
}

}  // namespace tenon::core
