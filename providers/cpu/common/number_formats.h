// Reading and writing single elements of any numeric type, for the types and operators that are too
// rare to have code of their own.

#pragma once

#include <cstdint>
#include <span>

#include "tenon/provider.hpp"

namespace tenon::cpu {

struct Rounding {
  // Of a Cast or QuantizeLinear node.
  static Rounding Of(const Attributes& attributes);

  enum Direction : uint8_t { kUp, kDown, kNearest };

  bool saturates = true;      // To the 8-bit floats.
  Direction direction = kUp;  // To float8e8m0.
};

double LoadNumber(ElementType type, const void* data, int64_t index);
inline double LoadNumber(TensorView tensor, int64_t index = 0) {
  return LoadNumber(tensor.type(), tensor.data(), index);
}

// Integers are truncated and wrap around. Elements that share a byte must be stored in order.
void StoreNumber(ElementType type, void* data, int64_t index, double value, Rounding rounding = {});
// The same, except that integers are rounded to even and saturate.
void StoreRounded(ElementType type, void* data, int64_t index, double value,
                  Rounding rounding = {});

// What a type keeps of a number.
inline double RoundedTo(ElementType type, double value) {
  uint64_t element = 0;
  StoreNumber(type, &element, 0, value);
  return LoadNumber(type, &element, 0);
}

bool IsInteger(ElementType type);

// The elements as T: in place if they are, and otherwise in scratch. Empty if the tensor is absent.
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
