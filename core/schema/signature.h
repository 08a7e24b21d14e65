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
// The generator of reduced builds compiles this file too, so it depends on no other part of the
// core.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tenon/node.hpp"

namespace tenon::core {

// The operators of this domain are all composites, so providers do not need its name.
inline constexpr const char* kTrainingDomain = "ai.onnx.preview.training";

// One input or output of a signature.
struct Parameter {
  bool is_variable() const { return type.size() == 1; }
  size_t variable() const { return type[0] - 'T'; }

  std::string_view type;
  bool optional;
  bool repeats;
  char mark;  // The first character, which is '[', '{' or '~' for a container.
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

// The role that an operand's element type plays for a kernel.
enum class Role : uint8_t {
  kNone,
  kData,    // It chooses the kernel. This is T, or without a T, a type from an attribute.
  kSecond,  // It varies independently, as Cast's result and Pow's exponent do.
};

// Returns nothing if the signature has no such operand.
std::optional<Role> RoleOf(std::string_view signature, Operand operand);

// The first operand that has this role and is not optional.
std::optional<Operand> FirstOperand(std::string_view signature, Role role);

}  // namespace tenon::core
