// Generators for matrix products, convolutions and pooling, and for the graphs around them that the
// optimizer fuses or lowers.

#include <algorithm>

#include "tenon/geometry.hpp"
#include "tenon/node.hpp"
#include "tools/conformance/generators.h"
#include "tools/conformance/oracle.h"

namespace tenon::conformance {
namespace {

constexpr Values kWeights = {-1, 1};

// Sets the attributes of a random sliding window that fits the spatial sizes `space`, and returns
// the kernel's shape.
Dims AddWindow(Draft& draft, Node& node, Shape space, bool may_dilate) {
  const bool is_usual = draft.OneIn(2);  // A square kernel of 1 or 3, as most layers have.
  const int64_t usual = draft.OneOf({1, 3, 3});
  const std::string mode =
      is_usual ? "NOTSET"
               : draft.OneOf({"NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Dims kernel;
  Dims strides;
  Dims dilations;
  Dims before;
  Dims after;
  for (const int64_t dim : space) {
    const int64_t size = is_usual ? usual : draft.Pick(1, std::min<int64_t>(dim, 5));
    const bool dilates =
        draft.OneIn(4) && may_dilate && !is_usual && mode == "NOTSET" && 2 * size <= dim;
    kernel.push_back(size);
    dilations.push_back(dilates ? 2 : 1);
    strides.push_back(
        is_usual ? 1 : draft.Pick(1, mode.starts_with("SAME") ? std::min<int64_t>(size, 3) : 3));
    before.push_back(is_usual ? size / 2 : draft.Pick(0, size / 2));
    after.push_back(is_usual ? size / 2 : draft.Pick(0, size / 2));
  }
  node.attributes["kernel_shape"] = kernel;
  node.attributes["strides"] = strides;
  if (may_dilate) node.attributes["dilations"] = dilations;
  before.append(after);
  if (mode == "NOTSET") {
    node.attributes["pads"] = before;
  } else {
    node.attributes["auto_pad"] = mode;
  }
  return kernel;
}

// Like AddWindow for an operator without `auto_pad`. Returns the window's places along each axis.
Dims AddExplicitWindow(Draft& draft, Node& node, Shape space) {
  const Dims kernel = AddWindow(draft, node, space, /*may_dilate=*/true);
  if (!node.attributes.contains("pads")) throw UnsuitableOperand();
  const auto at = [&](const char* name, size_t i) {
    return std::get<Dims>(node.attributes[name])[i];
  };
  Dims places;
  for (size_t i = 0; i < space.size(); ++i) {
    const int64_t padded = space[i] + at("pads", i) + at("pads", space.size() + i);
    places.push_back((padded - (kernel[i] - 1) * at("dilations", i) - 1) / at("strides", i) + 1);
  }
  return places;
}

Operand AnyImage(Draft& draft) {
  return draft.OneIn(2) ? draft.Data(4, 4, Empty::kFirstAxis) : draft.Data(3, 5, Empty::kFirstAxis);
}

struct Filters {
  Dims shape;
  Node window;
};

Filters AnyFilters(Draft& draft, const Operand& x) {
  const int64_t channels = x.shape[1];
  const int64_t groups = draft.OneOf<int64_t>({1, 1, 1, channels % 2 == 0 ? 2 : 1, channels});
  const int64_t outputs = groups * (groups == 1 ? draft.Size() : draft.OneOf({1, 1, 2, 3}));
  Filters filters = {{outputs, channels / groups}};
  filters.shape.append(
      AddWindow(draft, filters.window, Shape(x.shape).subspan(2), /*may_dilate=*/true));
  filters.window.attributes["group"] = groups;
  return filters;
}

}  // namespace

void GenerateGemm(Draft& draft, std::string_view op) {
  const Operand a = draft.Data(2, 2);
  const int64_t transpose_a = draft.Pick(0, 1);
  const int64_t transpose_b = draft.Pick(0, 1);
  const int64_t depth = a.shape[1 - transpose_a];
  const int64_t columns = draft.Size();
  std::vector<std::string> inputs = {
      a.name,
      draft.OtherOperand(transpose_b == 1 ? Dims{columns, depth} : Dims{depth, columns}, kWeights)};
  if (draft.opset() < 11 || !draft.OneIn(4)) {
    inputs.push_back(draft.Bias(ShapeBroadcastingTo(draft, Dims{a.shape[transpose_a], columns})));
  }
  Node& node = draft.Add(op, inputs);
  node.attributes["transA"] = transpose_a;
  node.attributes["transB"] = transpose_b;
  draft.MaybeSet(node, "alpha", draft.OneOf({1.0F, 2.0F}));
  draft.MaybeSet(node, "beta", draft.OneOf({1.0F, -1.0F, 0.0F}));
}

void GenerateGroupedMatMul(Draft& draft, std::string_view op) {
  const Operand a = draft.Data(2, 2, Empty::kFirstAxis);
  const int64_t groups = draft.Pick(1, 4);
  const int64_t columns = draft.Size();
  const int64_t transpose_b = draft.Pick(0, 1);
  const Dims b =
      transpose_b == 1 ? Dims{groups, columns, a.shape[1]} : Dims{groups, a.shape[1], columns};
  const std::vector<std::string> inputs = {
      a.name, draft.OtherOperand(b, kWeights),
      draft.OtherOperand({a.shape[0], draft.Pick(1, 3)}, {0, static_cast<double>(groups - 1)},
                         draft.OneOf({kInt32, kInt64})),
      draft.OneIn(2) ? "" : draft.OtherOperand({groups, columns})};
  draft.Add(op, inputs).attributes["transB"] = transpose_b;
}

void GenerateMatMul(Draft& draft, std::string_view op) {
  const Operand a = draft.Data(1, 4);
  Dims b = draft.OneIn(2) ? Dims() : ShapeBroadcastingTo(draft, BatchAxes(a.shape));
  if (a.rank() <= 2 && draft.OneIn(4)) b.push_back(3);
  b.push_back(a.shape.back());
  if (b.size() > 1 || !draft.OneIn(6)) b.push_back(draft.Size());
  draft.Add(op, {a.name, draft.OtherOperand(b, kWeights)});
}

// Generates Det or Inverse. Each matrix has one large element in each row and column, so it is well
// conditioned, but an elimination must still exchange its rows.
void GenerateSquareMatrices(Draft& draft, std::string_view op) {
  const int64_t side = draft.OneOf({1, 2, 3, 4, 5, 9, 17});
  Dims shape = Dims::Filled(draft.Pick(0, 2), draft.Pick(1, 3));
  shape.append(Dims{side, side});
  const Value matrices = draft.Random(shape, {-0.0625, 0.0625}, kFloat64);
  const std::vector<int64_t> columns = draft.Permutation(side);
  for (int64_t row = 0; row < ElementCount(shape) / side; ++row) {
    matrices.As<double>()[row * side + columns[row % side]] = draft.OneOf({-1.25, 1.25, 1.5});
  }
  const std::string x = draft.FedInput(Convert(matrices, draft.type()));
  if (op == "Det") {
    draft.Add(op, {x});
  } else {
    draft.AddIn(kMicrosoftDomain, 1, op, {x});
  }
}

void GenerateConv(Draft& draft, std::string_view op) {
  const Operand x = AnyImage(draft);
  const auto [shape, window] = AnyFilters(draft, x);
  std::vector<std::string> inputs = {x.name, draft.OtherOperand(shape, kWeights)};
  if (!draft.OneIn(3)) inputs.push_back(draft.Bias({shape[0]}));
  draft.Add(op, inputs).attributes = window.attributes;
}

void GenerateIntegerProduct(Draft& draft, std::string_view op) {
  const bool is_conv = op.find("Conv") != std::string_view::npos;
  const Values data = FullByteRange(draft.type());
  const Operand x =
      is_conv ? draft.Data(3, 5, Empty::kFirstAxis, data) : draft.Data(2, 4, Empty::kAnyAxis, data);
  const auto [shape, window] =
      is_conv ? AnyFilters(draft, x) : Filters{{x.shape.back(), draft.Size()}};
  const Dims each = draft.OneIn(2) ? Dims() : Dims{shape[is_conv ? 0 : 1]};
  const ElementType type = draft.OneOf({kInt8, kInt8, kUint8});
  const std::string weights = draft.OtherOperand(shape, FullByteRange(type), type);
  const std::string zero = draft.Constant({}, data);
  const std::string weights_zero = draft.Constant(
      each, type == kInt8 && draft.OneIn(2) ? Values{0, 0} : FullByteRange(type), type);
  std::vector<std::string> inputs = {x.name, weights, zero, weights_zero};
  if (op.starts_with("QLinear")) {
    inputs = {x.name,
              draft.Scalar(0.03125, kFloat32),
              zero,
              weights,
              draft.Constant(each, {0.0625, 0.125}, kFloat32),
              weights_zero,
              draft.Scalar(3, kFloat32),
              draft.Constant({}, data)};
    if (is_conv && draft.OneIn(2)) {
      inputs.push_back(draft.Constant({shape[0]}, {-9999, 9999}, kInt32));
    }
  }
  draft.Add(op, inputs).attributes = window.attributes;
}

void GenerateConvTranspose(Draft& draft, std::string_view op) {
  const Operand x = AnyImage(draft);
  const int64_t channels = x.shape[1];
  const int64_t groups = draft.OneOf<int64_t>({1, 1, 1, channels % 2 == 0 ? 2 : 1, channels});
  Dims weights = {channels, groups == 1 ? std::min<int64_t>(draft.Size(), 17) : draft.Pick(1, 2)};
  Node window;
  weights.append(AddWindow(draft, window, Shape(x.shape).subspan(2), /*may_dilate=*/true));
  Dims extra = std::get<Dims>(window.attributes["strides"]);
  for (int64_t& size : extra) size = draft.Pick(0, size - 1);
  if (window.attributes.contains("pads")) draft.MaybeSet(window, "output_padding", extra);
  window.attributes["group"] = groups;
  std::vector<std::string> inputs = {x.name, draft.OtherOperand(weights, kWeights)};
  if (!draft.OneIn(3)) inputs.push_back(draft.Bias({groups * weights[1]}));
  draft.Add(op, inputs).attributes = window.attributes;
}

void GenerateDeformConv(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(4, 4, Empty::kNever);
  const int64_t groups = x.shape[1] % 2 == 0 ? draft.Pick(1, 2) : 1;
  const int64_t offset_groups = x.shape[1] % 2 == 0 ? draft.Pick(1, 2) : 1;
  Node window;
  const Dims places = AddExplicitWindow(draft, window, Shape(x.shape).subspan(2));
  const Dims kernel = std::get<Dims>(window.attributes["kernel_shape"]);
  const int64_t filters = groups * draft.Pick(1, 9);
  const int64_t taps = offset_groups * ElementCount(kernel);
  window.attributes["group"] = groups;
  window.attributes["offset_group"] = offset_groups;
  const std::vector<std::string> inputs = {
      x.name, draft.OtherOperand({filters, x.shape[1] / groups, kernel[0], kernel[1]}, kWeights),
      draft.OtherOperand({x.shape[0], 2 * taps, places[0], places[1]}, {-2, 2}),
      draft.OneIn(3) ? "" : draft.OtherOperand({filters}),
      draft.OneIn(2) ? "" : draft.OtherOperand({x.shape[0], taps, places[0], places[1]}, {0, 1})};
  draft.Add(op, inputs).attributes = window.attributes;
}

void GenerateCol2Im(Draft& draft, std::string_view op) {
  Dims image = Dims::Filled(draft.Pick(2, 3), 0);
  for (int64_t& size : image) size = draft.Pick(1, 9);
  Node window;
  const Dims places = AddExplicitWindow(draft, window, image);
  const Dims block = std::get<Dims>(window.attributes.extract("kernel_shape").mapped());
  const std::string columns = draft.FedInput(
      {draft.Pick(1, 2), draft.Pick(1, 3) * ElementCount(block), ElementCount(places)}, {},
      draft.type());
  draft.Add(op, {columns, draft.Ints(image), draft.Ints(block)}).attributes = window.attributes;
}

void GeneratePool(Draft& draft, std::string_view op) {
  const bool is_max = op == "MaxPool";
  const Operand x = AnyImage(draft);
  Node& node = draft.Add(op, {x.name}, is_max && draft.opset() >= 8 && draft.OneIn(6) ? 2 : 1);
  AddWindow(draft, node, Shape(x.shape).subspan(2), draft.opset() >= (is_max ? 10 : 19));
  if (op == "LpPool") return draft.MaybeSet(node, "p", draft.Pick(1, 3));
  // Until opset 22, the rule for the last window was ambiguous.
  if (draft.opset() >= 22 && node.attributes.contains("pads")) {
    draft.MaybeSet(node, "ceil_mode", draft.Pick(0, 1));
  }
  if (!is_max && draft.opset() >= 7) draft.MaybeSet(node, "count_include_pad", draft.Pick(0, 1));
}

void GenerateGlobalPool(Draft& draft, std::string_view op) {
  draft.Add(op, {AnyImage(draft).name});
}

// Writes attention as the standard nodes that the optimizer fuses into tenon.FusedAttention.
void GenerateAttention(Draft& draft, std::string_view /*op*/) {
  const Operand q = draft.Data(4, 4, Empty::kFirstAxis, kWeights);
  const int64_t keys = draft.Size();
  const Dims lead = Shape(q.shape).first(2);
  const bool shares_heads = draft.OneIn(3);
  const auto heads = [&](int64_t width, Values values) {
    std::string x = draft.OtherOperand({lead[0], shares_heads ? 1 : lead[1], keys, width}, values);
    if (!shares_heads) return x;
    Node& repeated = draft.Add("Gather", {x, draft.Constant({lead[1]}, {0, 0}, kInt64)});
    repeated.attributes["axis"] = int64_t{1};
    return repeated.outputs[0];
  };
  const std::string k = heads(q.shape[3], kWeights);
  const std::string v = heads(draft.Size(), {});
  Node& turned = draft.Add("Transpose", {k});
  turned.attributes["perm"] = Dims{0, 1, 3, 2};
  std::string scores = draft.Add("MatMul", {q.name, turned.outputs[0]}).outputs[0];
  scores = draft.Add("Mul", {scores, draft.Scalar(0.25)}).outputs[0];
  if (draft.OneIn(2)) {
    const std::string mask =
        draft.OtherOperand(ShapeBroadcastingTo(draft, Dims{lead[0], lead[1], q.shape[2], keys}));
    scores = draft.Add("Add", {scores, mask}).outputs[0];
  }
  Node& weights = draft.Add("Softmax", {scores});
  weights.attributes["axis"] = int64_t{3};
  draft.Add("MatMul", {weights.outputs[0], v});
}

// Writes a product that is usually followed by an Add and an activation, for the optimizer to fuse.
void GenerateEpilogue(Draft& draft, std::string_view op) {
  if (op != "MatMul") {
    FindGenerator(kOnnxDomain, op)->generate(draft, op);
  } else {
    const Operand a = draft.Data(1, 3, Empty::kNever);
    draft.Add(op, {a.name, draft.Constant({a.shape.back(), draft.Size()}, kWeights)});
  }
  for (const char* next : {"Add", draft.OneOf({"Relu", "Clip", "Sigmoid", "Gelu", "LeakyRelu"})}) {
    if (draft.OneIn(3)) continue;
    draft.ContinueChain();
    FindGenerator(kOnnxDomain, next)->generate(draft, next);
  }
}

// Puts the operator after a Conv, so that the optimizer gives it an image with the channels last.
void GenerateAfterConv(Draft& draft, std::string_view op) {
  GenerateConv(draft, "Conv");
  draft.ContinueChain();
  GenerateUnary(draft, "Relu");
  draft.ContinueChain();
  FindGenerator(kOnnxDomain, op)->generate(draft, op);
}

}  // namespace tenon::conformance
