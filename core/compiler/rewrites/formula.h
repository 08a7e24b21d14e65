// A formula is the pattern of a rewrite, written as text. This one matches RMS normalization:
//
//   power = ReduceMean(Pow(x, 2) | x * x); x / Sqrt(power + #epsilon) * scale
//
//   Sqrt(a)        the output of a standard operator. Further inputs may be anything.
//   Softmax        the same, whatever its inputs. A name may start with a domain.
//   @view(a)       the output of any operator that has this property, here kView
//   Op(... a)      an operator that has `a` at any of its first eight inputs
//   a + b          Add(a, b), and likewise - * and /. Commutative operators match in either order.
//   a | b          either of two terms
//   x              any value. A name stands for the same value wherever it occurs.
//   2              a float32 constant of one element with this value, to within rounding
//   #epsilon       any such constant
//   name = a; b    gives the term `a` a name, for use in `b` and in the rewrite's function
//
// A named term that nothing refers to is not matched. It states that the rewrite's function looks
// for such a node elsewhere in the graph.
//
// The compiler matches formulas against graphs, and the generator of reduced builds works out from
// them which rewrites a config can trigger. So this file depends on no other part of the compiler.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/schema/properties.h"

namespace tenon::core {

struct Term {
  enum class Kind : uint8_t { kAny, kScalar, kAnyScalar, kOperator, kEither };

  // Whether a term of the kind kOperator stands for this operator.
  bool Names(std::string_view its_domain, std::string_view its_op,
             Properties its_properties) const {
    return property != kPlain ? (its_properties & property) != 0
                              : op == its_op && domain == its_domain;
  }

  Kind kind = Kind::kAny;
  std::string_view name{};  // Empty if the formula gives it none.
  std::string_view domain{};
  std::string_view op{};
  Properties property = kPlain;  // Takes the place of the domain and the operator.
  bool is_at_any_input = false;  // Whether the only operand may be at any input.
  double number = 0;
  std::vector<size_t> operands{};  // Indices of terms.
};

struct Formula {
  // `text` must outlive the result. A syntax error is an internal error.
  static Formula Parse(std::string_view text);

  // The index of the term with this name, or the number of terms if there is none.
  size_t Find(std::string_view name) const;

  std::vector<Term> terms;
  size_t root = 0;
};

// One of the operators that a rewrite says it makes, which rewrites.def explains.
struct MadeOperator {
  // Parses a list with spaces between its items.
  static std::vector<MadeOperator> ParseList(std::string_view list);

  std::string_view domain;
  std::string_view op;  // "*" stands for the operator at the formula's root.
  int opset;
  bool has_any_type;
};

}  // namespace tenon::core
