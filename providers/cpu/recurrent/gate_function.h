// The activation functions that recurrent operators name in their attributes.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "providers/cpu/elementwise/activate.h"

namespace tenon::cpu {

struct GateFunction {
  enum Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kSoftsign,
    kSoftplus,
    kLeakyRelu,
    kThresholdedRelu,
    kElu,
    kAffine,
    kScaledTanh,
    kHardSigmoid
  };

  // Returns the node's activations for all directions, or else `defaults` repeated for each
  // direction.
  static std::vector<GateFunction> ListOf(const Attributes& attributes,
                                          std::initializer_list<Kind> defaults, int64_t directions);

  double At(double x) const;

  template <class T>
  void Apply(Isa isa, T* values, int64_t count) const {
    if (kind <= kTanh) {
      return Activate(isa, {kind == kTanh ? Activation::kTanh : Activation::kSigmoid}, values,
                      values, count);
    }
    for (T& value : std::span(values, count)) value = static_cast<T>(At(value));
  }

  Kind kind;
  float alpha = 0;
  float beta = 0;
};

}  // namespace tenon::cpu
