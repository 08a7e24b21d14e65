// An operator's signature lists its inputs and outputs, as in "T, $int64? -> T":
//
//   T ... W   any type, the same wherever the letter stands; kernels are chosen by T
//   index     int32 or int64
//   int64     that element type, or any other by its name
//   @to       an output whose type the attribute `to` gives, or holds a tensor of
//   #name     an output whose type is that of the attribute `name`
//   any       anything, as far as the signature goes
//   [T] {T}   a sequence, or a map with such values
//   ~T        a tensor or a container; as an output, of the first input's kind
//   A|B       an output of type A, or B if the node does not say what A is
//   $...      an input whose data the shape rule reads
//   ...?      optional
//   ...*      one or more; with ?, any number
//
// The generator of reduced builds uses this too, so it needs only the standard library.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tenon/node.hpp"

namespace tenon::core {

// Its operators are all composites, so no provider needs this name.
inline constexpr const char* kTrainingDomain = "ai.onnx.preview.training";

struct Parameter {
  bool is_variable() const { return type.size() == 1; }
  size_t variable() const { return type[0] - 'T'; }

  std::string_view type;
  bool optional;
  bool repeats;
  char mark;  // The first letter, which for containers tells the kind.
};

std::vector<Parameter> Inputs(std::string_view signature);
std::vector<Parameter> Outputs(std::string_view signature);

// Bit i is set if input i is marked with `$`.
constexpr uint32_t ShapeInputs(std::string_view signature) {
  uint32_t mask = 0;
  int index = 0;
  for (const char letter : signature) {
    if (letter == ',') ++index;
    if (letter == '$') mask |= 1U << index;
  }
  return mask;
}

struct Operand {
  bool is_output;
  size_t index;
};

// What an operand's type is to a kernel.
enum class Role : uint8_t {
  kNone,
  kData,    // Chooses the kernel: T, or where there is none, a type from an attribute.
  kSecond,  // Varies besides, as Cast's result and Pow's exponent do.
};

// Nothing if the signature has no such operand.
std::optional<Role> RoleOf(std::string_view signature, Operand operand);

// Among those that every node has.
std::optional<Operand> FirstOperand(std::string_view signature, Role role);

}  // namespace tenon::core
