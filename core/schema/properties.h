// The properties that an operator's record can state. Passes ask for these instead of comparing
// operator names, so a new operator gets the right treatment from its record alone.

#pragma once

#include <cstdint>

#include "tenon/types.hpp"

namespace tenon::core {

using Properties = uint32_t;

enum Property : Properties {
  kPlain = 0,

  // The operator computes each element from the same position of its inputs, with broadcasting.
  // Permuting the axes of all its operands therefore changes nothing.
  kElementwise = 1U << 0,
  kCommutative = 1U << 1,  // Its two inputs may be swapped.
  kClamps = 1U << 2,       // It limits each element to a range, as Relu and Clip do.
  kConverts = 1U << 3,     // It changes only the element type.
  kReduction = 1U << 4,    // It combines elements along `axes`, and has `keepdims`.
  kRearranges = 1U << 5,   // It moves the elements of its T inputs without looking at them.
  kWindow = 1U << 6,       // It slides a window over an image, and has a channels-last form.
  kEpilogue = 1U << 7,     // It is a lowered product with a bias, a residual and an activation.
  kHasWeights = 1U << 8,   // A constant at input 1 may stay sparse, or in 16 bits.

  // These guide constant folding.
  kCostly = 1U << 9,        // One element of its result may take a pass over a whole input.
  kRandom = 1U << 10,       // Its result differs from run to run, so it is never folded.
  kDequantizes = 1U << 11,  // It is not folded, so that weights stay quantized.

  // These guide computing an operator in a wider type; see WiderType.
  kTypeSpecific = 1U << 12,     // It is about its types, and would mean something else in others.
  kMixesPrecisions = 1U << 13,  // Each of its inputs may have a float type of its own.
  kDiscontinuous = 1U << 14,    // A last-bit change of an input can change the result by a lot.

  kDataSized = 1U << 15,  // The data decide the output's shape, so the kernel states that shape.
  kHasBody = 1U << 16,    // It stands for a group of nodes that one provider runs together.
  kComposite = 1U << 17,  // The compiler replaces it by other operators.

  // The executor runs these operators itself, without a provider.
  kView = 1U << 18,     // The output is the input's bytes under another shape.
  kMeasure = 1U << 19,  // It reads only its input's shape.
  kHosted = 1U << 20,   // It is control flow, or works on sequences, maps or optionals.
  kCopy = 1U << 21,     // It copies a value to or from a device.
  kRunsOnHost = kView | kMeasure | kHosted | kCopy,

  kSelectsBranch = 1U << 22,  // Its outputs are those of the one branch that it runs.
  kMoves = 1U << 23,          // Like kRearranges, but it is never part of the arithmetic on shapes.
  kHasExperts = 1U << 24,     // Constants at inputs 2 and 4 may stay in 16 bits.
};

// Whether an operator with these properties takes a float32 constant that stays in 16 bits.
constexpr bool TakesNarrowWeights(Properties properties, size_t input) {
  return (properties & (input == 1                 ? kHasWeights
                        : input == 2 || input == 4 ? kHasExperts
                                                   : kPlain)) != 0;
}

// The type in which an operator is computed if no provider has a kernel for `type`. It holds every
// value of `type`. Only the narrow types have a wider one, and any other type is returned as it is.
constexpr ElementType WiderType(ElementType type) {
  constexpr TypeSet kSmallFloats = {kFloat16,    kBfloat16,       kFloat8E4M3Fn, kFloat8E4M3Fnuz,
                                    kFloat8E5M2, kFloat8E5M2Fnuz, kFloat8E8M0,   kFloat4E2M1,
                                    kFloat6E2M3, kFloat6E3M2};
  if (kSmallFloats.contains(type)) return kFloat32;
  if (type == kInt4 || type == kInt2) return kInt8;
  return type == kUint4 || type == kUint2 ? kUint8 : type;
}

}  // namespace tenon::core
