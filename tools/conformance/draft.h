// What the generators build a case with.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "tools/conformance/case.h"

namespace tenon::conformance {

inline constexpr TypeSet kFloats = {kFloat16, kBfloat16, kFloat32, kFloat64};

struct Recipe {
  ElementType type;  // Of the data.
  int opset;
  uint64_t seed;
  int64_t most_elements;   // In the first operand.
  uint64_t size_seed = 0;  // Another one changes only sizes and inputs, if the model allows that.
  bool is_coarse = false;  // Floats are multiples of 1/16, which 16-bit types hold too.
  ElementType quantized = kUndefined;  // Each float operand comes from a DequantizeLinear of this.
};

// What a tensor's elements are drawn from.
struct Values {
  double low = -4;
  double high = 4;
  bool has_zeros = true;
  bool are_whole = false;
};

// For the operands of long sums of products, whose results should stay near 1.
inline constexpr Values kSmall = {-0.5, 0.5};

enum class Empty : uint8_t { kNever, kFirstAxis, kAnyAxis };

struct Operand {
  int64_t rank() const { return std::ssize(shape); }

  std::string name;
  Dims shape;
};

// Thrown when the result that a chain has reached does not suit the next operator.
struct Misfit {};

class Draft {
 public:
  explicit Draft(const Recipe& recipe);

  ElementType type() const { return recipe_.type; }
  int opset() const { return recipe_.opset; }

  int64_t Pick(int64_t low, int64_t high);
  bool OneIn(int64_t count) { return Pick(1, count) == 1; }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Pick(0, std::ssize(choices) - 1)];
  }
  // Small, or at and around the usual widths of vectors and tiles.
  int64_t Size();
  // The same axis, sometimes counted from the end where the opset allows that.
  int64_t Spell(int64_t axis, int64_t rank);
  // The first `count` of the axes in a random order.
  Dims Axes(int64_t rank, int64_t count);

  // A node's first operand: a new input, or after Continue the last result.
  Operand Data(int64_t least_rank, int64_t most_rank, Empty empty = Empty::kAnyAxis,
               Values values = {});
  // Another operand: an input or a constant, or in a chain perhaps an earlier value.
  std::string Other(const Dims& shape, Values values = {}, ElementType type = kUndefined);
  // The same, but quantized as a product's bias is.
  std::string Bias(const Dims& shape);
  std::string Fed(const Dims& shape, Values values, ElementType type) {
    return Define(Random(shape, values, type), /*is_constant=*/false);
  }
  std::string Constant(const Dims& shape, Values values, ElementType type = kUndefined);
  std::string Constant(const Value& value) { return Define(value, /*is_constant=*/true); }
  std::string Scalar(double value, ElementType type = kUndefined) {
    return Constant({}, {value, value}, type);
  }
  // A list that a shape rule reads. Mostly a constant.
  std::string Ints(const Dims& list);
  Value Random(const Dims& shape, Values values, ElementType type);

  // The case's outputs are those of its last node.
  Node& Add(std::string_view op, std::vector<std::string> inputs, int64_t output_count = 1);
  // Gives a node its next input, or before that opset an attribute.
  void AddList(Node& node, const std::string& attribute, const Dims& list, int input_since);
  // Sets an attribute, except in one case of three, which keeps the default.
  void Maybe(Node& node, const std::string& attribute, Attribute value);

  // Makes the last result the next Data.
  void Continue();
  Case Finish();

 private:
  Dims RandomShape(int64_t rank, Empty empty);
  std::string Define(Value value, bool is_constant);
  std::string Operate(const Dims& shape, Values values, bool is_constant);
  double ZeroPoint(int64_t offset) const;

  Recipe recipe_;
  std::mt19937_64 choices_;
  std::mt19937_64 sizes_;
  Case case_;
  int names_ = 0;
  std::optional<Operand> next_;
  std::vector<Operand> earlier_;
};

}  // namespace tenon::conformance
