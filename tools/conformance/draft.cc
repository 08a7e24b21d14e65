#include "tools/conformance/draft.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tenon/geometry.hpp"
#include "tools/conformance/oracle.h"

namespace tenon::conformance {
namespace {

constexpr TypeSet kUnsigned = {kUint8, kUint16, kUint32, kUint64};
constexpr int64_t kSizes[] = {1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65};
constexpr int64_t kLargeSizes[] = {3, 16, 127, 129, 256, 385, 1025};
constexpr double kInputScale = 1.0 / 16;
constexpr double kOutputScale = 1.0 / 8;
// The scale between two quantized nodes. Sums and products of the inputs are multiples of 1/256, so
// with an odd numerator none lies halfway between two steps. A tie that a provider rounds the other
// way would grow in the next node.
constexpr double kInnerScale = 17.0 / 256;

// Returns a random item, and always consumes exactly one random number. The standard distributions
// would not do: they differ between libraries, and how many numbers they consume depends on their
// range.
template <class List>
int64_t PickAmong(const List& list, std::mt19937_64& random) {
  return list[random() % std::size(list)];
}

}  // namespace

Value TensorOf(const Dims& shape, std::span<const int64_t> elements, ElementType type) {
  const Value value = Value::Allocate(kInt64, shape);
  std::ranges::copy(elements, value.As<int64_t>().begin());
  return Convert(value, type);
}

Draft::Draft(const Recipe& recipe)
    : recipe_(recipe),
      choices_(recipe.seed),
      sizes_(~recipe.seed + recipe.size_seed),
      data_scale_(kInputScale) {
  case_.opset = recipe.opset;
  case_.has_free_sizes = OneIn(2) && !recipe.has_fixed_shapes;
}

int64_t Draft::Pick(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(choices_() % std::max<int64_t>(high - low + 1, 1));
}

int64_t Draft::Size() { return PickAmong(kSizes, choices_); }

int64_t Draft::SpellAxis(int64_t axis, int64_t rank) {
  return OneIn(3) && opset() >= 11 ? axis - rank : axis;
}

Dims Draft::Axes(int64_t rank, int64_t count) {
  Dims axes = FirstAxes(rank);
  for (int64_t i = 0; i < count; ++i) std::swap(axes[i], axes[Pick(i, rank - 1)]);
  return Shape(axes).first(count);
}

std::vector<int64_t> Draft::Permutation(int64_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (int64_t i = 0; i < count; ++i) std::swap(numbers[i], numbers[Pick(i, count - 1)]);
  return numbers;
}

// One case in eight is large enough to be divided among threads.
Dims Draft::RandomShape(int64_t rank, Empty empty) {
  const bool is_large = OneIn(8);
  int64_t room = std::min<int64_t>(is_large ? INT64_MAX : 3'000, recipe_.most_elements);
  Dims shape = Dims::Filled(rank, 1);
  for (const int64_t axis : Axes(rank, rank)) {
    std::mt19937_64& random = OneIn(3) || axis == 0 ? sizes_ : choices_;
    shape[axis] =
        std::min(is_large ? PickAmong(kLargeSizes, random) : PickAmong(kSizes, random), room);
    room /= shape[axis];
  }
  if (recipe_.has_fixed_shapes && rank >= 3 && !OneIn(4)) shape[0] = 1;
  const int64_t emptied = empty == Empty::kAnyAxis ? Pick(0, rank - 1) : 0;
  if (sizes_() % 10 == 0 && empty != Empty::kNever && rank > 0) shape[emptied] = 0;
  return shape;
}

Value Draft::Random(const Dims& shape, Values values, ElementType type) {
  std::mt19937_64 random(choices_());
  const bool is_float = kFloats.contains(type);
  if (type == kBool) values = {0, 1};
  if (kUnsigned.contains(type)) values.low = std::max(values.low, 0.0);
  const double steps = !is_float || values.are_whole ? 1 : recipe_.is_coarse ? 16 : 1 << 16;
  const double first =
      values.low == values.high ? values.low * steps : std::ceil(values.low * steps);
  const auto count = static_cast<uint64_t>(std::max(values.high * steps - first, 0.0)) + 1;
  const bool spans_zero = values.low < 0 && values.high > 0;
  const Value numbers = Value::Allocate(kFloat64, shape);
  for (double& number : numbers.As<double>()) {
    number = (first + static_cast<double>(random() % count)) / steps;
    if (spans_zero && random() % 32 == 0) number = 0;
    if (number == 0 && !values.has_zeros) number = 1;
  }
  return Convert(numbers, type);
}

Value Draft::Ranks(const Dims& shape, ElementType type) {
  const Value ranks = Value::Allocate(kFloat64, shape);
  for (std::span<double> rest = ranks.As<double>(); !rest.empty();
       rest = rest.subspan(shape.back())) {
    std::ranges::transform(Permutation(shape.back()), rest.begin(),
                           [](int64_t rank) { return static_cast<double>(rank) / 16; });
  }
  return Convert(ranks, type);
}

std::string Draft::Define(Value value, bool is_constant) {
  std::vector<Input>& list = is_constant ? case_.constants : case_.inputs;
  list.push_back({Text(is_constant ? "c" : "x", names_++), std::move(value)});
  return list.back().name;
}

std::string Draft::Constant(const Dims& shape, Values values, ElementType type) {
  return Define(Random(shape, values, type == kUndefined ? recipe_.type : type),
                /*is_constant=*/true);
}

std::string Draft::Ints(const Dims& list) {
  const bool is_constant = !OneIn(4) || !earlier_.empty() || recipe_.has_fixed_shapes;
  return Define(TensorOf({std::ssize(list)}, list, kInt64), is_constant);
}

double Draft::ZeroPoint(int64_t offset) const {
  return static_cast<double>(offset + (kUnsigned.contains(recipe_.quantized) ? 128 : 0));
}

std::string Draft::DefineOperand(const Dims& shape, Values values, bool is_constant) {
  if (recipe_.quantized == kUndefined) return Define(Random(shape, values, type()), is_constant);
  const double zero = ZeroPoint(is_constant ? 0 : Pick(-9, 9));
  const Values steps = {values.low / kInputScale + zero, values.high / kInputScale + zero};
  const std::string stored = Define(Random(shape, steps, recipe_.quantized), is_constant);
  return Add("DequantizeLinear", {stored, Scalar(kInputScale), Scalar(zero, recipe_.quantized)})
      .outputs[0];
}

Operand Draft::Data(int64_t least_rank, int64_t most_rank, Empty empty, Values values) {
  if (!next_) {
    const bool is_image =
        recipe_.has_fixed_shapes && least_rank <= 4 && most_rank >= 4 && !OneIn(4);
    const Dims shape = RandomShape(is_image ? 4 : Pick(least_rank, most_rank), empty);
    return {DefineOperand(shape, values, /*is_constant=*/false), shape};
  }
  Operand operand = *next_;
  next_.reset();
  if (operand.rank() < least_rank || operand.rank() > most_rank ||
      ElementCount(operand.shape) == 0 || ElementCount(operand.shape) > 20'000) {
    throw UnsuitableOperand();
  }
  return operand;
}

std::string Draft::OtherOperand(const Dims& shape, Values values, ElementType type) {
  const bool is_constant = OneIn(2);
  if (type != kUndefined) return Define(Random(shape, values, type), is_constant);
  for (const Operand& operand : earlier_) {
    if (SameShape(operand.shape, shape) && OneIn(2)) return operand.name;
  }
  return DefineOperand(shape, values, is_constant);
}

std::string Draft::Bias(const Dims& shape) {
  if (recipe_.quantized == kUndefined) return OtherOperand(shape);
  return Add("DequantizeLinear",
             {Constant(shape, {-999, 999}, kInt32), Scalar(data_scale_ * kInputScale)})
      .outputs[0];
}

Node& Draft::Add(std::string_view op, std::vector<std::string> inputs, int64_t output_count) {
  Node& node = case_.nodes.emplace_back(Node{std::string(op), std::move(inputs)});
  while (std::ssize(node.outputs) < output_count) node.outputs.push_back(Text("y", names_++));
  return node;
}

Node& Draft::AddIn(std::string_view domain, int version, std::string_view op,
                   std::vector<std::string> inputs, int64_t output_count) {
  case_.other_opsets[std::string(domain)] = version;
  Node& node = Add(op, std::move(inputs), output_count);
  node.domain = domain;
  return node;
}

void Draft::AddList(Node& node, const std::string& attribute, const Dims& list, int input_since) {
  if (opset() >= input_since) {
    node.inputs.push_back(Ints(list));
  } else {
    node.attributes[attribute] = list;
  }
}

void Draft::MaybeSet(Node& node, const std::string& attribute, Attribute value) {
  if (!OneIn(3)) node.attributes[attribute] = std::move(value);
}

void Draft::ContinueChain() {
  const std::string made = case_.nodes.back().outputs[0];
  std::string stored = made;
  if (recipe_.quantized != kUndefined) {
    data_scale_ = kInnerScale;
    const std::string scale = Scalar(kInnerScale);
    const std::string zero = Scalar(ZeroPoint(Pick(-9, 9)), recipe_.quantized);
    stored = Add("QuantizeLinear", {made, scale, zero}).outputs[0];
    Add("DequantizeLinear", {stored, scale, zero});
  }
  Case so_far = case_;
  so_far.outputs = {{case_.nodes.back().outputs[0]}};
  ComputeOutputs(so_far);
  const Input& result = so_far.outputs[0];
  if (result.value.type() != type()) throw UnsuitableOperand();
  next_ = earlier_.emplace_back(Operand{result.name, result.value.shape()});
  if (OneIn(4)) case_.outputs.push_back({stored});
}

Case Draft::Finish() {
  if (recipe_.quantized != kUndefined) {
    Add("QuantizeLinear", {case_.nodes.back().outputs[0], Scalar(kOutputScale),
                           Scalar(ZeroPoint(Pick(-9, 9)), recipe_.quantized)});
  }
  for (const std::string& name : case_.nodes.back().outputs) case_.outputs.push_back({name});
  return std::move(case_);
}

}  // namespace tenon::conformance
