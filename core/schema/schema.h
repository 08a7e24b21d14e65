// A Schema is the record of one operator: all that Tenon knows about it, apart from the arithmetic.
// The records are listed in operators.def.

#pragma once

#include <cstdint>
#include <string_view>

#include "core/schema/properties.h"
#include "tenon/provider.h"

namespace tenon::core {

class ShapeContext;
struct Defaults;
struct Operation;

struct Schema {
  // Whether this is the record for the operation's operator and opset.
  bool Covers(const Operation& operation) const;

  // Whether the operator has at least one of these properties.
  bool Has(Properties any) const { return (properties & any) != 0; }
  // Whether the shape rule reads the data of this input, and not only its shape.
  bool IsShapeInput(size_t index) const { return index < 32 && ((shape_inputs >> index) & 1) != 0; }
  // Whether a provider defines the operator. Its shape rule then sets the outputs' types too.
  bool is_custom() const { return *signature == '\0'; }

  bool HasAttribute(std::string_view name) const;
  TenonTensors DefaultsAt(int opset) const;

  const char* domain = "";
  const char* op = "";
  int first_opset = 1;
  int last_opset = 1;
  const char* signature = "";   // The number and the types of the operands; see signature.h.
  const char* attributes = "";  // See attributes.h.
  const Defaults* defaults = nullptr;
  Properties properties = kPlain;
  uint32_t shape_inputs = 0;  // Bit i is set if input i is a shape input.
  // Checks the inputs' shapes and states the outputs' shapes. The same function serves the
  // compiler, where dimensions may be symbols, and the executor. It is called only once all ranks
  // are known. Composite and hosted operators have none.
  void (*shape_rule)(ShapeContext&) = nullptr;
};

// Returns null if this build has no record for the operator at the operation's opset.
const Schema* FindSchema(const Operation& operation);

// The position of a record among the lines of contrib_ops/operators.def and then operators.def. The
// compiler and the executor keep their own functions for operators in tables of the same order, so
// that neither has to link the other's.
size_t RowOf(const Schema& schema);

// The operators that only the compiler writes. FindSchema does not know them, so no model can.
extern const Schema kByRankSchema;    // Runs the branch that was written for its input's rank.
extern const Schema kSubgraphSchema;  // Holds nodes that a provider compiles together.
extern const Schema kUploadSchema;
extern const Schema kDownloadSchema;

}  // namespace tenon::core
