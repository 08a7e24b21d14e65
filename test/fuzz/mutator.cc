// Changes one field of a model and mends the lengths around it. A change of bytes alone rarely gets
// past the decoder.

#include <algorithm>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "core/compiler/import/decoder.h"
#include "core/compiler/import/wire.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

namespace tenon::core {
namespace {

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes += static_cast<char>(value);
}

struct Field {
  uint32_t number;
  WireType type;
  const upb_MiniTable* owner;
  std::string payload{};          // Unless it is a message.
  std::vector<Field> children{};  // If it is one.
  const upb_MiniTable* layout = nullptr;
};

bool Parse(std::string_view bytes, Field& message, int depth = 0) {
  while (!bytes.empty()) {
    const std::optional<WireField> field = TakeField(bytes);
    if (!field || depth > 50) return false;
    Field& child = message.children.emplace_back(Field{field->number, field->type, message.layout});
    if (field->type == WireType::kDelimited) {
      child.layout = LayoutOfField(child.owner, child.number);
    }
    if (child.layout == nullptr) child.payload = field->payload;
    if (child.layout != nullptr && !Parse(field->payload, child, depth + 1)) return false;
  }
  return true;
}

std::string Serialize(const Field& message) {
  std::string bytes;
  for (const Field& field : message.children) {
    const std::string payload = field.layout != nullptr ? Serialize(field) : field.payload;
    bytes += Varint(uint64_t{field.number} << 3 | static_cast<uint64_t>(field.type));
    if (field.type == WireType::kDelimited) bytes += Varint(payload.size());
    bytes += payload;
  }
  return bytes;
}

struct Place {
  Field& field() const { return (*siblings)[index]; }
  auto position() const { return siblings->begin() + static_cast<ptrdiff_t>(index); }

  std::vector<Field>* siblings;
  size_t index;
};

void List(Field& message, std::vector<Place>& places) {
  for (size_t i = 0; i < message.children.size(); ++i) {
    places.push_back({&message.children, i});
    List(message.children[i], places);
  }
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  // Takes some of its ideas from `donor`, which may be the model itself.
  void Mutate(Field& model, Field& donor) {
    std::vector<Place> places;
    std::vector<Place> others;
    List(model, places);
    List(donor, others);
    if (places.empty()) return;
    // Numbers are where most faults are, and few of the fields.
    Place place = places[Below(places.size())];
    for (int tries = Below(4); tries > 0 && !HoldsNumbers(place.field()); --tries) {
      place = places[Below(places.size())];
    }
    Field& field = place.field();
    std::erase_if(others, [&](const Place& other) {
      return other.field().owner != field.owner || other.field().type != field.type ||
             (other.field().number != field.number && Below(4) != 0);
    });
    const int choice = Below(field.layout != nullptr ? 3 : 12);
    if (choice == 0 || others.empty()) {
      place.siblings->erase(place.position());
    } else if (choice == 1) {
      place.siblings->insert(place.position(), Field(others[Below(others.size())].field()));
    } else if (choice == 2 || (choice < 10 && !HoldsNumbers(field))) {
      Field other = others[Below(others.size())].field();
      if (other.layout == field.layout) other.number = field.number;
      field = std::move(other);
    } else {
      ChangeValue(field);
    }
  }

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  static bool HoldsNumbers(const Field& field) {
    constexpr uint32_t kRawData = 9;
    return field.type != WireType::kDelimited ||
           (field.owner == &onnx__TensorProto_msg_init && field.number == kRawData);
  }

  int64_t Integer() {
    if (Below(3) != 0) return Below(Below(4) == 0 ? 32 : 8) - 2;
    constexpr int kPowers[] = {7, 8, 12, 16, 20, 24, 30, 31, 32, 40, 47, 62, 63};
    const uint64_t edge = (uint64_t{1} << kPowers[Below(std::size(kPowers))]) - Below(2);
    return static_cast<int64_t>(Below(4) == 0 ? -edge : edge);
  }

  float Real() {
    using Limits = std::numeric_limits<float>;
    constexpr float kEdges[] = {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(),
                                Limits::max(),       Limits::min(),      0.5F};
    return Below(2) == 0 ? kEdges[Below(std::size(kEdges))] : static_cast<float>(Integer());
  }

  template <class T>
  void Overwrite(std::string& bytes, T value) {
    std::memcpy(&bytes[Below(bytes.size() / sizeof(T)) * sizeof(T)], &value, sizeof(T));
  }

  void ChangeValue(Field& field) {
    std::string& bytes = field.payload;
    if (field.type == WireType::kVarint) {
      bytes = Varint(Integer());
    } else if (!HoldsNumbers(field) || bytes.size() < 4) {
      const size_t size = bytes.size();
      bytes.resize(size + 8);
      bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
    } else if (bytes.size() % 8 == 0 && Below(3) != 0) {
      Overwrite(bytes, Integer());
    } else if (Below(4) != 0) {
      Overwrite(bytes, Real());
    } else {
      Overwrite(bytes, static_cast<int32_t>(Integer()));
    }
  }

  std::minstd_rand random_;
};

// 0 if either is no model, or the result is too long.
size_t Mutate(std::string_view bytes, std::string_view other, unsigned seed,
              std::span<char> result) {
  Field model = {.layout = &onnx__ModelProto_msg_init};
  Field donor = model;
  if (!Parse(bytes, model) || !Parse(other, donor)) return 0;
  Mutator(seed).Mutate(model, donor);
  const std::string changed = Serialize(model);
  return changed.size() <= result.size() ? changed.copy(result.data(), changed.size()) : 0;
}

}  // namespace
}  // namespace tenon::core

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  const size_t changed =
      seed % 16 != 0 ? tenon::core::Mutate({data, size}, {data, size}, seed, {data, most}) : 0;
  return changed != 0 ? changed : LLVMFuzzerMutate(data, size, most);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char* data, size_t size, const char* other,
                                            size_t other_size, char* result, size_t most,
                                            unsigned seed) {
  return tenon::core::Mutate({data, size}, {other, other_size}, seed, {result, most});
}
