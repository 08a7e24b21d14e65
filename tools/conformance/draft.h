// The builder with which a generator writes a random test case. For example, this makes a LeakyRelu
// of a random tensor of rank 1 to 4, usually with an attribute:
//
//   Draft draft(recipe);
//   Node& node = draft.Add("LeakyRelu", {draft.Data(1, 4).name});
//   draft.MaybeSet(node, "alpha", 0.125F);
//   Case test = draft.Finish();

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/conformance/case.h"

namespace tenon::conformance {

inline constexpr TypeSet kFloats = {kFloat16, kBfloat16, kFloat32, kFloat64};

// The parameters of a draft. The same recipe and generator always give the same case.
struct Recipe {
  ElementType type;  // The element type of the main operands.
  int opset;
  uint64_t seed;
  int64_t most_elements;  // The limit for the first operand.
  // Seeds some of the first operand's sizes, apart from all other choices. Changing it gives a
  // second data set for the same model, provided that nothing in the model depends on those sizes.
  uint64_t size_seed = 0;
  // If true, random floats are multiples of 1/16, which the 16-bit float types hold exactly.
  bool is_coarse = false;
  // If set, each float operand is stored in this type and passes through a DequantizeLinear, and
  // the result passes through a QuantizeLinear.
  ElementType quantized = kUndefined;
  // If true, the model declares every size, and the lists that shape rules read are constants. Most
  // operands are then images with a batch of one, as the models for such providers do.
  bool has_fixed_shapes = false;
};

// The range from which a tensor's random elements are drawn.
struct Values {
  double low = -4;
  double high = 4;
  bool has_zeros = true;
  bool are_whole = false;
};

// A range for the operands of long sums of products, which keeps the results near 1.
inline constexpr Values kSmall = {-0.5, 0.5};

// Which axis of a random shape may have the size zero.
enum class Empty : uint8_t { kNever, kFirstAxis, kAnyAxis };

struct Operand {
  int64_t rank() const { return std::ssize(shape); }

  std::string name;
  Dims shape;
};

// A generator throws this when its first operand, such as the previous result of a chain, does not
// suit its operator. The suite then tries again with another seed.
struct UnsuitableOperand {};

// Returns a tensor of the given type with these elements.
Value TensorOf(const Dims& shape, std::span<const int64_t> elements, ElementType type);

class Draft {
 public:
  explicit Draft(const Recipe& recipe);

  ElementType type() const { return recipe_.type; }
  int opset() const { return recipe_.opset; }

  // Returns a random integer from `low` to `high`, inclusive.
  int64_t Pick(int64_t low, int64_t high);
  bool OneIn(int64_t count) { return Pick(1, count) == 1; }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Pick(0, std::ssize(choices) - 1)];
  }
  // Returns a random size that is small, or at or next to a usual width of SIMD vectors and tiles.
  int64_t Size();
  // Returns `axis`, or sometimes its negative form `axis - rank` if the opset allows negative axes.
  int64_t SpellAxis(int64_t axis, int64_t rank);
  // Returns `count` distinct axes below `rank`, in a random order.
  Dims Axes(int64_t rank, int64_t count);
  // Returns the numbers from 0 to `count` - 1, in a random order.
  std::vector<int64_t> Permutation(int64_t count);

  // Returns a node's first operand: a new input of a random shape, or after ContinueChain the
  // previous node's result.
  Operand Data(int64_t least_rank, int64_t most_rank, Empty empty = Empty::kAnyAxis,
               Values values = {});
  // The following functions add an operand to the case and return its name. A `type` of kUndefined
  // means the recipe's type.
  //
  // Adds an input or a constant, chosen at random. In a chain, this may reuse an earlier result.
  std::string OtherOperand(const Dims& shape, Values values = {}, ElementType type = kUndefined);
  // Like OtherOperand, but in a quantized case the bias is an int32 constant whose scale is the
  // product of the two operands' scales.
  std::string Bias(const Dims& shape);
  // Adds an input of the model, which the optimizer cannot fold as it could a constant.
  std::string FedInput(const Dims& shape, Values values, ElementType type) {
    return Define(Random(shape, values, type), /*is_constant=*/false);
  }
  std::string FedInput(const Value& value) { return Define(value, /*is_constant=*/false); }
  std::string Constant(const Dims& shape, Values values, ElementType type = kUndefined);
  std::string Constant(const Value& value) { return Define(value, /*is_constant=*/true); }
  std::string Scalar(double value, ElementType type = kUndefined) {
    return Constant({}, {value, value}, type);
  }
  // Adds an int64 list that a shape rule reads, such as axes or pads. It is usually a constant.
  std::string Ints(const Dims& list);
  // Adds an input or a constant, chosen at random, with the given elements.
  std::string OtherOperand(const Value& value) { return Define(value, /*is_constant=*/OneIn(2)); }

  // Returns a random tensor without adding it to the case.
  Value Random(const Dims& shape, Values values, ElementType type);
  // Returns a tensor whose rows each hold the first multiples of 1/16 in a random order. These are
  // scores among which no type has a tie.
  Value Ranks(const Dims& shape, ElementType type);

  // Appends a node. The outputs of the last node become outputs of the case.
  Node& Add(std::string_view op, std::vector<std::string> inputs, int64_t output_count = 1);
  // Appends a node of another domain than ONNX's own.
  Node& AddIn(std::string_view domain, int version, std::string_view op,
              std::vector<std::string> inputs, int64_t output_count = 1);
  // Passes `list` as the node's next input, or as an attribute before the opset `input_since`.
  void AddList(Node& node, const std::string& attribute, const Dims& list, int input_since);
  // Sets an attribute two times out of three, so that its default is tested too.
  void MaybeSet(Node& node, const std::string& attribute, Attribute value);

  // Makes the next call of Data return the last node's first output, which chains two generators.
  // In a quantized case, that output is quantized and dequantized in between.
  void ContinueChain();
  Case Finish();

 private:
  Dims RandomShape(int64_t rank, Empty empty);
  std::string Define(Value value, bool is_constant);
  std::string DefineOperand(const Dims& shape, Values values, bool is_constant);
  double ZeroPoint(int64_t offset) const;

  Recipe recipe_;
  std::mt19937_64 choices_;  // Decides everything that `sizes_` does not.
  std::mt19937_64 sizes_;    // See Recipe::size_seed.
  Case case_;
  double data_scale_;             // The scale of the first operand of a quantized node.
  int names_ = 0;                 // The number of values that have been named.
  std::optional<Operand> next_;   // What Data returns next, in a chain.
  std::vector<Operand> earlier_;  // The results of a chain so far.
};

}  // namespace tenon::conformance
