// Lets the producers of a Concat's inputs write straight into the Concat's output.
//
// That is possible if all axes before the Concat's have size 1, since each input's place is then
// contiguous. The first producer runs before the sizes of the later inputs are known, so a frame
// expects those of its last run. If they turn out to differ, the kernel copies as usual.

#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/executor/program.h"

namespace tenon::core {

// Lets a reduced build without Concat drop this code.
inline constexpr bool kKeepsConcat = [] {
  const std::initializer_list<std::string_view> operators = {
#define OPERATOR(domain, op, ...) #op,
#define COMPOSITE(...)
#define HOSTED(...)
#include "kept/core/schema/operators.def"
#undef OPERATOR
#undef COMPOSITE
#undef HOSTED
  };
  return std::ranges::count(operators, "Concat") != 0;
}();

class ConcatPlaces {
 public:
  // Returns memory for the output of a Concat that has not run yet, or none.
  using Reserve = absl::FunctionRef<Storage(const PreparedStep& concat, size_t bytes)>;

  explicit ConcatPlaces(const Program& program);

  // Whether a kernel makes this value, and a Concat reads it, directly or through views.
  bool IsPart(ValueId value) const { return kKeepsConcat && roles_[value].reader >= 0; }
  // Returns the place of such a value, or no memory if it has none in this run.
  Storage Take(ValueId value, size_t bytes, Reserve reserve);

  // Whether a Concat of such values makes this one.
  bool IsWhole(ValueId value) const {
    return kKeepsConcat && value != kNoValue && roles_[value].maker >= 0;
  }
  // Call this in place of that Concat's kernel, once its output has a shape. If it returns true,
  // the output has its memory and its elements. Otherwise the kernel has to run.
  bool Finish(ValueId value, const BoundNode& node);

  // Drops the memory of the Concats that a run did not reach.
  void Clear();

 private:
  // Both are indices into `wholes_`, or -1.
  struct Role {
    int reader = -1;
    int maker = -1;
    size_t position = 0;  // Among the reader's inputs.
  };

  struct Place {
    bool has_producer = false;
    bool is_taken = false;
    size_t offset = 0;
    size_t bytes = 0;
  };

  struct Whole {
    const PreparedStep* concat;
    std::vector<Place> places;
    size_t bytes = 0;  // In the last run, or 0 if there was none.
    bool is_expected = false;
    Storage memory{};
  };

  void Find(const Plan& plan, const PreparedBlock& block, std::vector<const PreparedStep*>& makers);

  std::vector<Role> roles_;  // For each value.
  std::vector<Whole> wholes_;
};

}  // namespace tenon::core
