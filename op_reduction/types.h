// The element types that a config gives an operator.

#pragma once

#include <cstdint>

#include "tenon/types.hpp"

namespace tenon::reduction {

constexpr TypeSet TypesWithBits(uint64_t bits) {
  TypeSet types;
  types.bits = bits;
  return types;
}

inline constexpr TypeSet kAllTypes = TypesWithBits(~uint64_t{0});

// One set for each Role of core/ops/parameters.h.
struct Types {
  friend constexpr Types operator|(Types a, Types b) {
    return {a.data | b.data, a.second | b.second};
  }
  friend constexpr bool operator==(Types a, Types b) = default;

  TypeSet data = kAllTypes;
  TypeSet second = kAllTypes;
};

inline constexpr Types kNoTypes = {TypeSet{}, TypeSet{}};

}  // namespace tenon::reduction
