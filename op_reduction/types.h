#pragma once

#include "tenon/types.hpp"

namespace tenon::reduction {

using Types = OperandTypes;
inline constexpr Types kNoTypes = {TypeSet{}, TypeSet{}};

}  // namespace tenon::reduction
