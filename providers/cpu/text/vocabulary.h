// A hash table from strings or numbers to their positions in a list.

#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <unordered_map>

#include "providers/cpu/common/number_formats.h"

namespace tenon::cpu {

class Vocabulary {
 public:
  static constexpr int64_t kAbsent = -1;

  // If a key occurs several times, its last position counts.
  explicit Vocabulary(TensorView keys) {
    for (int64_t i = 0; keys && i < keys.count(); ++i) positions_[KeyAt(keys, i)] = i;
  }

  // Returns the position of element `index` of `tensor` among the keys, or kAbsent. The tensor and
  // the keys must both be strings, or both be numbers.
  int64_t Find(TensorView tensor, int64_t index) const {
    const auto found = positions_.find(KeyAt(tensor, index));
    return found != positions_.end() ? found->second : kAbsent;
  }

 private:
  // Encodes an element so that equal numbers get the same key whatever their types. NaN equals NaN.
  static std::string KeyAt(TensorView tensor, int64_t index) {
    if (tensor.type() == kString) return std::string(View(tensor.As<const TenonString>()[index]));
    const auto bytes = [](char tag, auto value) {
      return std::string(reinterpret_cast<const char*>(&value), sizeof(value)) + tag;
    };
    if (tensor.type() == kInt64) return bytes('i', tensor.As<const int64_t>()[index]);
    const double number = LoadNumber(tensor, index);
    if (number == std::trunc(number) && std::abs(number) < 0x1p63) {
      return bytes('i', static_cast<int64_t>(number));
    }
    return std::isnan(number) ? "" : bytes('f', number);
  }

  std::unordered_map<std::string, int64_t> positions_;
};

// Returns the first of these attributes that has any elements.
inline TensorView FirstList(const Attributes& attributes,
                            std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const TensorView list = attributes.Find(name);
    if (list && list.count() > 0) return list;
  }
  return TensorView();
}

}  // namespace tenon::cpu
