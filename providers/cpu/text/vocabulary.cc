#include "providers/cpu/text/vocabulary.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "providers/cpu/common/number_formats.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kShortText = sizeof(uint64_t);

// Every bit of the result depends on every bit of `bits`.
uint64_t Scramble(uint64_t bits) {
  const __uint128_t product = __uint128_t{bits} * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

template <class Word>
uint64_t WordAt(const char* text) {
  Word word;
  std::memcpy(&word, text, sizeof(word));
  return word;
}

}  // namespace

Vocabulary::Vocabulary(TensorView keys) {
  for (int64_t i = 0; keys && i < keys.count(); ++i) Insert(KeyAt(keys, i), i);
  if (!keys || keys.type() != kInt64 || keys.count() == 0) return;
  const std::span<const int64_t> numbers = keys.As<const int64_t>();
  const auto [lowest, highest] = std::ranges::minmax(numbers);
  lowest_ = lowest;
  if (highest - lowest_ > 8 * numbers.size()) return;
  by_distance_.resize(highest - lowest_ + 2, kAbsent);
  for (int64_t i = 0; i < std::ssize(numbers); ++i) by_distance_[numbers[i] - lowest_] = i;
}

Vocabulary::Vocabulary(std::span<const TenonString> keys) {
  for (int64_t i = 0; i < std::ssize(keys); ++i) Insert(KeyOf(View(keys[i])), i);
}

// The loads overlap, so that none reads past the text. Together with the length, they still
// determine a short text.
inline Vocabulary::Key Vocabulary::KeyOf(std::string_view text) {
  const char* data = text.data();
  const int64_t size = std::ssize(text);
  uint64_t bits = 0;
  if (size > kShortText) {
    for (int64_t i = 0; i + 8 < size; i += 8) bits = Scramble(bits ^ WordAt<uint64_t>(data + i));
    bits ^= WordAt<uint64_t>(data + size - 8);
  } else if (size >= 4) {
    bits = WordAt<uint32_t>(data) << 32 | WordAt<uint32_t>(data + size - 4);
  } else if (size > 0) {
    bits = WordAt<uint8_t>(data) << 16 | WordAt<uint8_t>(data + size / 2) << 8 |
           WordAt<uint8_t>(data + size - 1);
  }
  return {bits, size, data};
}

inline Vocabulary::Key Vocabulary::KeyAt(TensorView tensor, int64_t index) {
  const void* data = tensor.data();
  if (tensor.type() == kString) return KeyOf(View(static_cast<const TenonString*>(data)[index]));
  if (tensor.type() == kInt64) return {static_cast<const uint64_t*>(data)[index], kWhole};
  const double number = tensor.type() == kFloat32 ? static_cast<const float*>(data)[index]
                        : tensor.type() == kInt32
                            ? static_cast<double>(static_cast<const int32_t*>(data)[index])
                            : LoadNumber(tensor, index);
  if (std::abs(number) < 0x1p63 && static_cast<double>(static_cast<int64_t>(number)) == number) {
    return {static_cast<uint64_t>(static_cast<int64_t>(number)), kWhole};
  }
  return {std::isnan(number) ? 0 : std::bit_cast<uint64_t>(number), kFraction};
}

inline size_t Vocabulary::SlotOf(Key key) const {
  const size_t mask = slots_.size() - 1;
  for (size_t index = Scramble(key.bits) & mask;; index = (index + 1) & mask) {
    const Slot& slot = slots_[index];
    if (slot.position == kAbsent) return index;
    if (slot.bits != key.bits || slot.kind != key.kind) continue;
    if (key.kind <= kShortText || std::memcmp(&texts_[slot.text], key.text, key.kind) == 0) {
      return index;
    }
  }
}

void Vocabulary::Insert(Key key, int64_t position) {
  Slot& slot = slots_[SlotOf(key)];
  if (std::exchange(slot.position, position) != kAbsent) return;
  slot = {key.bits, key.kind, position, texts_.size()};
  if (key.kind > kShortText) texts_.append(key.text, key.kind);
  // A collision costs a mispredicted branch, so a table that fits the cache anyway is kept sparser.
  constexpr size_t kFewSlots = 8192;
  if (++used_ * (slots_.size() < kFewSlots ? 8 : 2) <= slots_.size()) return;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (old.position != kAbsent) slots_[SlotOf({old.bits, old.kind, &texts_[old.text]})] = old;
  }
}

int64_t Vocabulary::Find(std::string_view text) const {
  return slots_[SlotOf(KeyOf(text))].position;
}

int64_t Vocabulary::Find(int64_t number) const {
  return slots_[SlotOf({static_cast<uint64_t>(number), kWhole})].position;
}

int64_t Vocabulary::FindOrAdd(int64_t number, int64_t position) {
  if (const int64_t found = Find(number); found != kAbsent) return found;
  by_distance_.clear();
  Insert({static_cast<uint64_t>(number), kWhole}, position);
  return position;
}

void Vocabulary::Find(TensorView tensor, int64_t first, std::span<int64_t> positions) const {
  if (tensor.type() == kInt64 && !by_distance_.empty()) {
    const uint64_t* number = static_cast<const uint64_t*>(tensor.data()) + first;
    const uint64_t lowest = lowest_;
    const uint64_t outside = by_distance_.size() - 1;
    for (int64_t& position : positions) {
      position = by_distance_[std::min(*number++ - lowest, outside)];
    }
    return;
  }
  for (int64_t& position : positions) position = slots_[SlotOf(KeyAt(tensor, first++))].position;
}

}  // namespace tenon::cpu
