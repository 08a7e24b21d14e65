// A hash table from strings or numbers to their positions in a list.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// Equal numbers match whatever their types, and NaN matches NaN.
class Vocabulary {
 public:
  static constexpr int64_t kAbsent = -1;

  Vocabulary() = default;
  // If a key occurs several times, its last position counts. The keys are copied.
  explicit Vocabulary(TensorView keys);
  explicit Vocabulary(std::span<const TenonString> keys);

  // Returns a position among the keys, or kAbsent.
  int64_t Find(std::string_view text) const;
  int64_t Find(int64_t number) const;
  // Looks up the elements of `tensor` from `first` on.
  void Find(TensorView tensor, int64_t first, std::span<int64_t> positions) const;
  // Returns the position of a number. One that is absent gets `position`.
  int64_t FindOrAdd(int64_t number, int64_t position);

 private:
  // The kind of a string is its length.
  static constexpr int64_t kWhole = -1;
  static constexpr int64_t kFraction = -2;

  struct Key {
    uint64_t bits;  // A number, a string of up to eight bytes, or the hash of a longer string.
    int64_t kind;
    const char* text = nullptr;
  };

  struct Slot {
    uint64_t bits = 0;
    int64_t kind = 0;
    int64_t position = kAbsent;
    size_t text = 0;  // Where a long string starts in `texts_`.
  };

  static Key KeyOf(std::string_view text);
  static Key KeyAt(TensorView tensor, int64_t index);
  // Returns the slot that has the key, or else the empty one where it belongs.
  size_t SlotOf(Key key) const;
  void Insert(Key key, int64_t position);

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // A power of two, and mostly empty.
  size_t used_ = 0;
  std::string texts_;
  // Integer keys that lie close together are also listed by their distance from the lowest. The
  // last entry stands for all numbers outside that range.
  std::vector<int64_t> by_distance_;
  uint64_t lowest_ = 0;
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
