// Reads and writes single elements of any numeric type as doubles. This is slow, and serves the
// types and operators that are too rare to have code of their own.

#pragma once

#include <cstdint>
#include <span>

#include "tenon/provider.hpp"

namespace tenon::cpu {

struct Rounding {
  // Reads the attributes of a Cast or QuantizeLinear node.
  static Rounding Of(const Attributes& attributes);

  enum Direction : uint8_t { kUp, kDown, kNearest };

  bool saturates = true;      // Applies to conversions to the 8-bit floats.
  Direction direction = kUp;  // Applies to conversions to float8e8m0.
};

double LoadNumber(ElementType type, const void* data, int64_t index);
inline double LoadNumber(TensorView tensor, int64_t index = 0) {
  return LoadNumber(tensor.type(), tensor.data(), index);
}

// Stores `value` as element `index`. For an integer type, the value is truncated and wraps around.
// Elements that share a byte must be stored in ascending order.
void StoreNumber(ElementType type, void* data, int64_t index, double value, Rounding rounding = {});
// Like StoreNumber, but for an integer type the value is rounded half to even and saturates.
void StoreRounded(ElementType type, void* data, int64_t index, double value,
                  Rounding rounding = {});

// Returns `value` after a round trip through `type`.
inline double RoundedTo(ElementType type, double value) {
  uint64_t element = 0;
  StoreNumber(type, &element, 0, value);
  return LoadNumber(type, &element, 0);
}

bool IsInteger(ElementType type);

// Returns the tensor's elements as T: in place if they have that type, and otherwise converted into
// scratch memory. The result is empty if the tensor is absent.
template <class T>
std::span<const T> NumbersAs(const Context& context, TensorView tensor) {
  if (!tensor) return {};
  if (tensor.type() == kTypeOf<T>) return tensor.As<const T>();
  const std::span numbers(context.Scratch<T>(tensor.count()), tensor.count());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    numbers[i] = static_cast<T>(LoadNumber(tensor, i));
  }
  return numbers;
}

}  // namespace tenon::cpu
