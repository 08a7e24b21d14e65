// Float arithmetic on a row whose inputs are each contiguous or one repeated value.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"
#include "providers/cpu/common/row.h"

namespace tenon::cpu {

enum class Arithmetic : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kStandardize,  // (a - b) * c + d
};

// A template, so that a reduced build links only the operations that it uses.
template <Arithmetic kOperation>
RowFunction FloatArithmetic(Isa isa);

}  // namespace tenon::cpu
