// The types that operators may be computed in a wider one for. The generator of reduced builds
// uses this too.

#pragma once

#include "tenon/types.hpp"

namespace tenon::core {

// Holds every value of `type`. The same type if it is not a narrow one.
constexpr ElementType Wider(ElementType type) {
  constexpr TypeSet kSmallFloats = {kFloat16,    kBfloat16,       kFloat8E4M3Fn, kFloat8E4M3Fnuz,
                                    kFloat8E5M2, kFloat8E5M2Fnuz, kFloat8E8M0,   kFloat4E2M1,
                                    kFloat6E2M3, kFloat6E3M2};
  if (kSmallFloats.contains(type)) return kFloat32;
  if (type == kInt4 || type == kInt2) return kInt8;
  return type == kUint4 || type == kUint2 ? kUint8 : type;
}

// These are about their types, so they would mean something else in others.
constexpr bool MayBeWidened(std::string_view op) {
  return op != "Cast" && op != "CastLike" && op != "BitCast" && op != "QuantizeLinear" &&
         op != "DequantizeLinear" && op != "QLinearMatMul" && op != "ConstantOfShape";
}

}  // namespace tenon::core
