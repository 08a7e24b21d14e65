// Operators on the bits of elements.

#include <cstring>
#include <type_traits>

#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

template <class T>
bool IsWithinWidth(T shift) {
  return static_cast<std::make_unsigned_t<T>>(shift) < 8 * sizeof(T);
}

}  // namespace

Kernel MakeBitwiseAnd(PrepareContext& context) {
  return Binary<kOnnxBitwiseAndTypes, Signless>(
      context, []<class T>(T a, T b) { return static_cast<T>(a & b); });
}

Kernel MakeBitwiseOr(PrepareContext& context) {
  return Binary<kOnnxBitwiseOrTypes, Signless>(
      context, []<class T>(T a, T b) { return static_cast<T>(a | b); });
}

Kernel MakeBitwiseXor(PrepareContext& context) {
  return Binary<kOnnxBitwiseXorTypes, Signless>(
      context, []<class T>(T a, T b) { return static_cast<T>(a ^ b); });
}

Kernel MakeBitwiseNot(PrepareContext& context) {
  return Unary<kOnnxBitwiseNotTypes, Signless>(context,
                                               []<class T>(T x) { return static_cast<T>(~x); });
}

// A shift by the type's width or more, or by a negative amount, leaves only the bits that are
// shifted in. Those are zeros, except that a right shift of a signed type brings in the sign.
Kernel MakeBitShift(PrepareContext& context) {
  if (context.attributes().Choose("direction", {"LEFT", "RIGHT"}) == 0) {
    return Binary<kOnnxBitShiftTypes, Signless>(context, []<class T>(T x, T by) {
      return static_cast<T>(IsWithinWidth(by) ? x << by : 0);
    });
  }
  return Binary<kOnnxBitShiftTypes>(context, []<class T>(T x, T by) {
    return static_cast<T>(IsWithinWidth(by) ? x >> by : x >> (8 * sizeof(T) - 1) >> 1);
  });
}

Kernel MakeBitCast(PrepareContext& /*context*/) {
  return {[](KernelContext& context) {
    const TensorView output = context.output(0);
    const auto* input = static_cast<const uint8_t*>(context.input(0).data());
    std::memcpy(output.data(), input, output.bytes());
    for (int64_t i = 0; output.type() == kBool && i < output.count(); ++i) {
      context.Output<bool>(0)[i] = input[i] != 0;
    }
  }};
}

}  // namespace tenon::cpu
