// Generators for the operators that move, select or create elements.

#include <algorithm>
#include <utility>

#include "tools/conformance/generators.h"

namespace tenon::conformance {
namespace {

Dims SpellAxes(Draft& draft, Dims axes, int64_t rank) {
  for (int64_t& axis : axes) axis = draft.SpellAxis(axis, rank);
  return axes;
}

std::string Indices(Draft& draft, const Dims& shape, int64_t size) {
  const auto limit = static_cast<double>(size);
  return draft.OtherOperand(shape, {draft.opset() >= 11 ? -limit : 0, limit - 1},
                            draft.OneOf({kInt32, kInt64}));
}

}  // namespace

void GenerateFlatten(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 5, Empty::kNever);
  draft.MaybeSet(draft.Add(op, {x.name}), "axis",
                 draft.SpellAxis(draft.Pick(0, x.rank() - 1), x.rank()));
}

void GenerateReshape(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  Dims target;
  for (int64_t axis = draft.Pick(0, x.rank() - 1); axis > 0; --axis) target.push_back(0);
  if (draft.OneIn(2)) target.push_back(x.shape.back());
  target.push_back(-1);
  draft.Add(op, {x.name, draft.Ints(target)});
}

void GenerateUnsqueeze(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(0, 4);
  const int64_t rank = x.rank() + draft.Pick(1, 2);
  Dims axes = draft.Axes(rank, rank - x.rank());
  std::ranges::sort(axes);
  draft.AddList(draft.Add(op, {x.name}), "axes", SpellAxes(draft, axes, rank), 13);
}

void GenerateSqueeze(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 5);
  Node& node = draft.Add(op, {x.name});
  const int64_t axis = std::ranges::find(x.shape, 1) - x.shape.begin();
  if (axis < x.rank() && !draft.OneIn(4)) {
    draft.AddList(node, "axes", {draft.SpellAxis(axis, x.rank())}, 13);
  }
}

void GenerateConcat(Draft& draft, std::string_view op) {
  const Operand first = draft.Data(1, 4);
  const int64_t axis = draft.Pick(0, first.rank() - 1);
  std::vector<std::string> inputs = {first.name};
  for (int64_t count = draft.Pick(1, 3); count > 0; --count) {
    Dims shape = first.shape;
    shape[axis] = draft.OneOf<int64_t>({0, 1, 3, shape[axis], shape[axis]});
    inputs.push_back(draft.OtherOperand(shape));
  }
  draft.Add(op, inputs).attributes["axis"] = draft.SpellAxis(axis, first.rank());
}

void GenerateStack(Draft& draft, std::string_view /*op*/) {
  const Operand first = draft.Data(1, 4);
  const int64_t rank = first.rank() + 1;
  const int64_t axis = draft.Pick(0, rank - 1);
  std::vector<std::string> parts;
  for (int64_t count = draft.Pick(2, 4); count > 0; --count) {
    const std::string part =
        parts.empty() ? first.name : draft.FedInput(first.shape, {}, draft.type());
    const auto spelled = static_cast<double>(draft.SpellAxis(axis, rank));
    parts.push_back(
        draft.Add("Unsqueeze", {part, draft.Constant({1}, {spelled, spelled}, kInt64)}).outputs[0]);
  }
  draft.Add("Concat", parts).attributes["axis"] = draft.SpellAxis(axis, rank);
}

// Scales are multiples of a quarter, so that rounding cannot move a position across a tie.
void GenerateResize(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(3, 5, Empty::kNever);
  const bool is_usual = draft.OneIn(2);  // An integer scale, as most decoders have.
  const float usual = draft.OneOf({2.0F, 2.0F, 3.0F});
  const Value scales = Value::Allocate(kFloat32, {x.rank()});
  Dims sizes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const float other = draft.OneOf({x.shape[axis] > 1 ? 0.5F : 1, 1.0F, 1.25F, 2.0F});
    const float scale = axis < 2 ? 1 : is_usual ? usual : other;
    scales.As<float>()[axis] = scale;
    sizes.push_back(static_cast<int64_t>(static_cast<float>(x.shape[axis]) * scale));
  }
  Node& node = draft.Add(op, {x.name});
  const bool may_be_cubic = draft.opset() >= 11 && x.rank() == 4 && !is_usual;
  const std::string mode = draft.OneOf({"nearest", "linear", may_be_cubic ? "cubic" : "linear"});
  node.attributes["mode"] = mode;
  if (draft.opset() < 11) return node.inputs.push_back(draft.Constant(scales));

  const std::string roi = draft.opset() < 13 ? draft.Constant({0}, {}, kFloat32) : "";
  // Before opset 13, ONNX's checker refuses sizes that are not constant.
  const bool has_sizes = draft.opset() >= 13 && draft.OneIn(2);
  node.inputs.insert(node.inputs.end(), {roi, has_sizes ? "" : draft.Constant(scales)});
  if (has_sizes) node.inputs.push_back(draft.Ints(sizes));
  if (mode == "nearest" && !is_usual && has_sizes) return;
  const bool is_exact = has_sizes || is_usual;
  draft.MaybeSet(node, "coordinate_transformation_mode",
                 draft.OneOf({"half_pixel", "pytorch_half_pixel", "asymmetric",
                              is_exact && mode != "nearest" ? "align_corners" : "asymmetric"}));
  if (mode == "nearest") {
    draft.MaybeSet(node, "nearest_mode", draft.OneOf({"floor", "round_prefer_ceil"}));
  }
}

void GenerateExpand(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(0, 4);
  Dims target = Dims::Filled(draft.Pick(0, 1), 2);
  for (const int64_t dim : x.shape) target.push_back(draft.OneOf<int64_t>({1, dim == 1 ? 3 : dim}));
  draft.Add(op, {x.name, draft.Ints(target)});
}

void GeneratePad(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  const std::string mode = draft.OneOf(
      {"constant", "constant", "reflect", "edge", draft.opset() >= 19 ? "wrap" : "edge"});
  const bool lists_axes = draft.opset() >= 18 && draft.OneIn(3);
  const Dims axes = draft.Axes(x.rank(), lists_axes ? draft.Pick(1, x.rank()) : x.rank());
  Dims pads;
  for (size_t i = 0; i < 2 * axes.size(); ++i) {
    const int64_t dim = x.shape[lists_axes ? axes[i % axes.size()] : i % axes.size()];
    pads.push_back(draft.Pick(0, mode == "constant" ? 2 : std::min<int64_t>(dim - 1, 2)));
  }
  Node& node = draft.Add(op, {x.name});
  node.attributes["mode"] = mode;
  draft.AddList(node, "pads", pads, 11);
  if (draft.opset() < 11) return draft.MaybeSet(node, "value", 1.5F);
  node.inputs.push_back(draft.OneIn(2) ? draft.OtherOperand({}, {}, draft.type()) : "");
  if (lists_axes) node.inputs.push_back(draft.Ints(SpellAxes(draft, axes, x.rank())));
}

void GenerateSplit(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  const int64_t axis = draft.Pick(0, x.rank() - 1);
  const int64_t whole = x.shape[axis];
  const bool halves = draft.OneIn(3) && (draft.opset() >= 18 ? whole >= 2 : whole % 2 == 0);
  Node& node = draft.Add(op, {x.name}, halves ? 2 : 3);
  node.attributes["axis"] = draft.SpellAxis(axis, x.rank());
  if (halves && draft.opset() >= 18) node.attributes["num_outputs"] = int64_t{2};
  const int64_t first = draft.Pick(1, whole);
  const int64_t second = draft.Pick(0, whole - first);
  if (!halves) draft.AddList(node, "split", {first, second, whole - first - second}, 13);
}

void GenerateTile(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4);
  Dims repeats = x.shape;
  for (int64_t& count : repeats) count = draft.OneOf({1, 1, 1, 2, 3});
  draft.Add(op, {x.name, draft.Ints(repeats)});
}

void GenerateTranspose(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(2, 5);
  draft.MaybeSet(draft.Add(op, {x.name}), "perm", draft.Axes(x.rank(), x.rank()));
}

void GenerateGather(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  const int64_t axis = draft.Pick(0, x.rank() - 1);
  Dims shape = Dims::Filled(draft.Pick(0, 2), 0);
  for (int64_t& dim : shape) dim = draft.OneOf({0, 1, 2, 3, 3, 5});
  draft.Add(op, {x.name, Indices(draft, shape, x.shape[axis])}).attributes["axis"] =
      draft.SpellAxis(axis, x.rank());
}

void GenerateGatherElements(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  const int64_t axis = draft.Pick(0, x.rank() - 1);
  Dims shape = x.shape;
  shape[axis] = draft.Pick(1, 5);
  draft.Add(op, {x.name, Indices(draft, shape, x.shape[axis])}).attributes["axis"] =
      draft.SpellAxis(axis, x.rank());
}

void GenerateNonZero(Draft& draft, std::string_view op) {
  draft.Add(op, {draft.Data(1, 4, Empty::kAnyAxis, {-1, 1, true, true}).name});
}

void GenerateSlice(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4);
  const Dims axes = draft.Axes(x.rank(), draft.Pick(1, x.rank()));
  Dims starts;
  Dims ends;
  Dims steps;
  for (const int64_t axis : axes) {
    const int64_t dim = x.shape[axis];
    const int64_t step = draft.opset() >= 10 ? draft.OneOf({1, 1, 2, 3, -1, -2}) : 1;
    const int64_t low = draft.Pick(0, dim / 2) - (draft.OneIn(3) ? dim : 0);
    const int64_t high = draft.OneOf<int64_t>({dim - dim / 3, dim, -1, INT64_MAX});
    starts.push_back(step > 0 ? low : high);
    ends.push_back(step > 0 ? high : draft.OneOf<int64_t>({low, INT64_MIN}));
    steps.push_back(step);
  }
  Node& node = draft.Add(op, {x.name});
  draft.AddList(node, "starts", starts, 10);
  draft.AddList(node, "ends", ends, 10);
  draft.AddList(node, "axes", SpellAxes(draft, axes, x.rank()), 10);
  if (draft.opset() >= 10) node.inputs.push_back(draft.Ints(steps));
}

void GenerateTrilu(Draft& draft, std::string_view op) {
  Node& node = draft.Add(op, {draft.Data(2, 4).name});
  if (!draft.OneIn(3)) node.inputs.push_back(draft.OtherOperand({}, {-5, 5}, kInt64));
  draft.MaybeSet(node, "upper", draft.Pick(0, 1));
}

void GenerateEyeLike(Draft& draft, std::string_view op) {
  Node& node = draft.Add(op, {draft.Data(2, 2).name});
  draft.MaybeSet(node, "k", draft.Pick(-5, 5));
}

// ConstantOfShape and Range get inputs of the model as operands. With only constant operands, the
// optimizer would fold them away and the provider would never run them.
void GenerateConstantOfShape(Draft& draft, std::string_view op) {
  const Values sizes = {draft.OneIn(8) ? 0.0 : 1.0, 9};
  const std::string shape = draft.FedInput({draft.Pick(0, 4)}, sizes, kInt64);
  draft.Add(op, {shape}).attributes["value"] = draft.Random({1}, {}, draft.type());
}

void GenerateRange(Draft& draft, std::string_view op) {
  const bool rises = draft.OneIn(2);
  std::string start = draft.FedInput({}, {-8, 2, true, true}, draft.type());
  std::string limit = draft.FedInput({}, {0, 8, true, true}, draft.type());
  if (!rises) std::swap(start, limit);
  draft.Add(op, {start, limit,
                 draft.OtherOperand({}, {rises ? 1.0 : -3.0, rises ? 3.0 : -1.0}, draft.type())});
}

void GenerateGatherND(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  const int64_t depth = draft.Pick(1, x.rank());
  const auto limit = static_cast<double>(std::ranges::min(Shape(x.shape).first(depth)));
  draft.Add(op, {x.name, draft.Constant({draft.Pick(1, 5), depth}, {-limit, limit - 1}, kInt64)});
}

// The updates have size 1 along the scattered axis. No element is then updated twice, which matters
// because ONNX does not define the order of updates.
void GenerateScatter(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever);
  const int64_t axis = op == "ScatterND" ? 0 : draft.Pick(0, x.rank() - 1);
  Dims updates = x.shape;
  updates[axis] = 1;
  const std::string indices =
      op == "ScatterND"
          ? draft.OtherOperand({1, 1}, {0, static_cast<double>(x.shape[0] - 1)}, kInt64)
          : Indices(draft, updates, x.shape[axis]);
  Node& node = draft.Add(op, {x.name, indices, draft.OtherOperand(updates)});
  if (op != "ScatterND") node.attributes["axis"] = draft.SpellAxis(axis, x.rank());
  if (draft.opset() >= 18 && draft.type() != kBool) {
    draft.MaybeSet(node, "reduction", std::string(draft.OneOf({"add", "mul", "max", "min"})));
    if (draft.opset() >= 29 && draft.OneIn(3)) node.attributes["reduction"] = std::string("mean");
  }
}

void GenerateTensorScatter(Draft& draft, std::string_view op) {
  const Operand cache = draft.Data(2, 4, Empty::kNever);
  const int64_t axis = draft.Pick(1, cache.rank() - 1);
  const int64_t room = cache.shape[axis];
  const bool is_circular = draft.OneIn(2);
  Dims update = cache.shape;
  update[axis] = draft.Pick(1, room);
  Node& node = draft.Add(op, {cache.name, draft.OtherOperand(update)});
  node.attributes["axis"] = draft.SpellAxis(axis, cache.rank());
  if (is_circular) node.attributes["mode"] = std::string("circular");
  if (draft.OneIn(4)) return;
  const Values starts = Below(is_circular ? 2 * room : room - update[axis] + 1);
  node.inputs.push_back(draft.OtherOperand({cache.shape[0]}, starts, kInt64));
}

void GenerateReverseSequence(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(2, 4, Empty::kNever);
  const int64_t time = draft.Pick(0, 1);
  const Values lengths = {1, static_cast<double>(x.shape[time])};
  Node& node = draft.Add(op, {x.name, draft.OtherOperand({x.shape[1 - time]}, lengths, kInt64)});
  node.attributes["time_axis"] = time;
  node.attributes["batch_axis"] = 1 - time;
}

// Few distinct values make whole slices repeat too.
void GenerateUnique(Draft& draft, std::string_view op) {
  const bool has_axis = draft.OneIn(2);
  const Operand x =
      draft.Data(1, 3, Empty::kNever, has_axis ? Below(2) : Values{-9, 9, true, true});
  Node& node = draft.Add(op, {x.name}, draft.OneOf({1, 4, 4}));
  if (has_axis) node.attributes["axis"] = draft.SpellAxis(draft.Pick(0, x.rank() - 1), x.rank());
  draft.MaybeSet(node, "sorted", draft.Pick(0, 1));
}

void GenerateTopK(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(1, 4, Empty::kNever, {-8, 8, true, true});
  const int64_t axis = draft.Pick(0, x.rank() - 1);
  const int64_t count = draft.Pick(1, x.shape[axis]);
  Node& node = draft.Add(op, {x.name}, 2);
  node.attributes["axis"] = draft.SpellAxis(axis, x.rank());
  if (draft.opset() >= 11) draft.MaybeSet(node, "largest", draft.Pick(0, 1));
  if (draft.opset() >= 10) return node.inputs.push_back(draft.Ints({count}));
  node.attributes["k"] = count;
}

// Generates DepthToSpace or SpaceToDepth, with the largest block size up to 4 that fits the input.
void GenerateBlocks(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(4, 4, Empty::kNever);
  const bool spreads = op == "DepthToSpace";
  int64_t size = 4;
  while (spreads ? x.shape[1] % (size * size) != 0
                 : x.shape[2] % size != 0 || x.shape[3] % size != 0) {
    --size;
  }
  if (size == 1) throw UnsuitableOperand();
  Node& node = draft.Add(op, {x.name});
  node.attributes["blocksize"] = size;
  if (draft.opset() >= (spreads ? 11 : 28)) {
    draft.MaybeSet(node, "mode", std::string(draft.OneOf({"DCR", "CRD"})));
  }
}

}  // namespace tenon::conformance
