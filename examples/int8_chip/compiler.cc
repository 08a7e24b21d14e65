#include "compiler.h"

#include <map>

#include "chip.h"

namespace npu {
namespace {

using tenon::NodeView;
using tenon::Quantization;
using tenon::Require;
using tenon::TensorView;

// A scale or a zero point is one number, or one for each filter.
template <class Number>
Number At(TensorView numbers, int64_t index = 0) {
  return numbers ? numbers.As<const Number>()[numbers.count() == 1 ? 0 : index] : Number{0};
}

void CheckImage(TensorView image, const Quantization& quantization) {
  Require(image.rank() == 4 && std::ranges::all_of(image.shape(), tenon::IsKnown),
          "the chip needs images of fixed sizes; give them with --shape");
  Require(image.shape()[0] == 1 && image.count() > 0 && image.count() < (1 << 24) &&
              !image.is_constant(),
          "the chip takes one image at a time, of under 16 MB");
  Require(image.type() == tenon::kInt8 && quantization.scale &&
              quantization.scale.type() == tenon::kFloat32 && quantization.scale.count() == 1,
          "an image must be int8, with one float32 scale");
}

void CheckFilters(const NodeView& conv) {
  const Quantization weights = Quantization::OfInput(conv, 1);
  Require(
      conv.input(1).is_constant() && conv.input(1).type() == tenon::kInt8 && weights.scale &&
          (weights.scale.count() == 1 || (weights.axis == 0 && weights.block_size == 0)) &&
          conv.attributes().Int("group") == 1,
      "the weights must be constant int8 in one group, with a scale for all or for each filter");
  for (int64_t i = 0; i < conv.input(1).shape()[0]; ++i) {
    Require(At<int8_t>(weights.zero_point, i) == 0, "the weights must be symmetric");
  }
  Require(!conv.input(2) || (conv.input(2).is_constant() && conv.input(2).type() == tenon::kInt32),
          "the bias must be constant int32");
}

tenon::Window WindowOf(const NodeView& node) {
  const tenon::Image image(node);
  if (node.op() == "MaxPool") return {node.attributes(), image.space};
  return {node.attributes(), image.space, node.input(1).shape().subspan(2)};
}

class Translator {
 public:
  explicit Translator(const tenon::PrepareContext& subgraph) : subgraph_(subgraph) {
    for (size_t i = 0; i < subgraph.input_count(); ++i) {
      if (!subgraph.input(i).is_constant()) BufferOf(subgraph.input(i));
    }
    for (size_t i = 0; i < subgraph.output_count(); ++i) BufferOf(subgraph.output(i));
    for (size_t i = 0; i < subgraph.body_count(); ++i) Add(subgraph.body(i));
  }

  const Program& program() const { return program_; }

 private:
  int32_t BufferOf(TensorView value) {
    return buffers_.emplace(value.get(), static_cast<int32_t>(buffers_.size())).first->second;
  }

  // An Add is the same in any layout, so its "channels" are simply its last axis.
  Image ImageOf(TensorView value, const Quantization& quantization) {
    const auto size = [&](size_t axis) { return static_cast<int32_t>(value.shape()[axis]); };
    return {BufferOf(value),
            size(1),
            size(2),
            size(3),
            At<int8_t>(quantization.zero_point),
            At<float>(quantization.scale)};
  }

  void Add(const NodeView& node) {
    Instruction step = {
        .opcode = Opcode::kAdd,
        .x = ImageOf(node.input(0), Quantization::OfInput(node, 0)),
        .y = ImageOf(node.output(0), Quantization::OfOutput(node)),
        .lowest = static_cast<int32_t>(node.attributes().Int("output.min", INT8_MIN)),
        .highest = static_cast<int32_t>(node.attributes().Int("output.max", INT8_MAX))};
    if (node.op() == "Add") {
      step.other = ImageOf(node.input(1), Quantization::OfInput(node, 1));
    } else {
      Require(node.attributes().Flag("channels_last"), "the image's channels are not last");
      const tenon::Window window = WindowOf(node);
      for (size_t axis = 0; axis < 2; ++axis) {
        step.kernel[axis] = static_cast<int32_t>(window.kernel[axis]);
        step.strides[axis] = static_cast<int32_t>(window.strides[axis]);
        step.pads[axis] = static_cast<int32_t>(window.before[axis]);
      }
      step.opcode = node.op() == "Conv" ? Opcode::kConvolve : Opcode::kMaxPool;
      step.filters = static_cast<int32_t>(program_.filters.size());
      if (node.op() == "Conv") AddFilters(node);
    }
    program_.instructions.push_back(step);
  }

  // ONNX's weights are [filters, channels, height, width] in either layout of the images.
  void AddFilters(const NodeView& conv) {
    const tenon::Shape shape = conv.input(1).shape();
    const int64_t taps = shape[2] * shape[3];
    const auto weights = subgraph_.Constant<int8_t>(conv.input(1));
    for (int64_t i = 0; i < shape[0]; ++i) {
      Filter& filter = program_.filters.emplace_back();
      filter.scale = At<float>(Quantization::OfInput(conv, 1).scale, i);
      filter.weights = static_cast<int32_t>(program_.weights.size());
      if (conv.input(2)) {
        const Quantization bias = Quantization::OfInput(conv, 2);
        const int32_t level = subgraph_.Constant<int32_t>(conv.input(2))[i];
        filter.bias =
            static_cast<float>(level - At<int32_t>(bias.zero_point, i)) * At<float>(bias.scale, i);
      }
      for (int64_t k = 0; k < taps * shape[1]; ++k) {
        program_.weights.push_back(weights[(i * shape[1] + k % shape[1]) * taps + k / shape[1]]);
      }
    }
  }

  const tenon::PrepareContext& subgraph_;
  std::map<const TenonTensor*, int32_t> buffers_;
  Program program_;
};

}  // namespace

void CheckGroup(tenon::PrepareContext& group) {
  CheckImage(group.input(0), Quantization::OfInput(group, 0));
  CheckImage(group.output(0), Quantization::OfOutput(group));
  if (group.op() == "Add") {
    CheckImage(group.input(1), Quantization::OfInput(group, 1));
    return Require(tenon::SameShape(group.input(0).shape(), group.input(1).shape()),
                   "the chip cannot broadcast");
  }
  if (group.op() == "Conv") CheckFilters(group);
  Require(tenon::SameShape(WindowOf(group).dilations, tenon::Dims{1, 1}), "the chip cannot dilate");
}

// Starting the chip costs more than a lone node gains. A long subgraph is cut into equal parts.
void ChooseSubgraph(tenon::ProposalContext& subgraph) {
  const size_t count = subgraph.body_count();
  Require(count >= 2, "a single node is not worth starting the chip");
  const size_t parts = (count + kMostInstructions - 1) / kMostInstructions;
  for (size_t i = 0; i < count; ++i) subgraph.Assign(i, static_cast<int32_t>(i * parts / count));
}

std::string Translate(const tenon::PrepareContext& subgraph) {
  subgraph.Log(tenon::Text("compiling ", subgraph.body_count(), " nodes"));
  return Translator(subgraph).program().Serialize();
}

}  // namespace npu
