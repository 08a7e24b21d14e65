#include "core/plan/plan_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <map>
#include <utility>
#include <vector>

#include "core/plan/fields.h"

namespace tenon::core {
namespace {

constexpr char kZeros[kAlignment] = {};

std::string_view PaddingAfter(size_t size) { return {kZeros, -size % kAlignment}; }

std::string BytesOf(uint64_t number) { return {reinterpret_cast<const char*>(&number), 8}; }

class FieldWriter {
 public:
  void operator()(const auto&... fields) { (Write(fields), ...); }

  const std::string& description() const { return description_; }
  // The elements of all tensors, with their padding.
  const std::vector<std::string_view>& elements() const { return elements_; }

 private:
  template <class Field>
  void Write(const Field& field) {
    if constexpr (std::is_integral_v<Field> || std::is_enum_v<Field>) {
      description_ += BytesOf(static_cast<int64_t>(field));
    } else {
      VisitFields(field, *this);
    }
  }

  template <class Item>
  void Write(const std::vector<Item>& items) {
    Write(items.size());
    for (const Item& item : items) Write(item);
  }

  void Write(std::string_view text) {
    Write(text.size());
    description_ += text;
  }
  void Write(const std::string& text) { Write(std::string_view(text)); }

  void Write(const AttributeList& attributes) {
    const TenonTensors list = attributes.abi();
    Write(list.count);
    for (const TenonTensor* attribute : std::span(list.items, list.count)) {
      (*this)(TensorView(attribute).name(), TensorView(attribute));
    }
  }

  void Write(const Tensor& tensor) { Write(tensor.view()); }

  void Write(TensorView tensor) {
    if (tensor.is_encoded()) Fail(TENON_INTERNAL_ERROR, "a plan's constant is still encoded");
    const bool has_data = tensor.data() != nullptr && std::ranges::all_of(tensor.shape(), IsKnown);
    (*this)(tensor.type(), tensor.kind(), tensor.get()->flags, tensor.get()->rank, has_data);
    for (const int64_t dim : tensor.shape()) Write(dim);
    if (!has_data) return;
    if (tensor.kind() != TENON_KIND_TENSOR) {
      for (int64_t i = 0; i < tensor.count(); ++i) Write(tensor.item(i));
    } else if (tensor.type() == kString) {
      for (const TenonString text : tensor.As<const TenonString>()) Write(View(text));
    } else {
      Write(Place({static_cast<const char*>(tensor.data()), tensor.bytes()}));
    }
  }

  // Returns where these bytes lie among the elements. Tensors that share memory share that place.
  size_t Place(std::string_view bytes) {
    const auto [entry, is_new] = places_.emplace(std::pair(bytes.data(), bytes.size()), size_);
    if (is_new) {
      elements_.insert(elements_.end(), {bytes, PaddingAfter(bytes.size())});
      size_ += bytes.size() + elements_.back().size();
    }
    return entry->second;
  }

  std::string description_;
  std::vector<std::string_view> elements_;
  size_t size_ = 0;
  std::map<std::pair<const char*, size_t>, size_t> places_;
};

}  // namespace

void WritePlanFile(const std::string& path, const Recipe& recipe, const Plan& plan) {
  FieldWriter writer;
  writer(recipe, plan);
  const std::string& description = writer.description();
  const std::string length = BytesOf(description.size());
  std::vector<std::string_view> parts = {length, description,
                                         PaddingAfter(kPlanHeaderSize + description.size())};
  parts.insert(parts.end(), writer.elements().begin(), writer.elements().end());

  XXH64_state_t state;
  XXH64_reset(&state, 0);
  for (const std::string_view part : parts) XXH64_update(&state, part.data(), part.size());
  const std::string checksum = BytesOf(XXH64_digest(&state));
  parts.insert(parts.begin(), {kPlanSignature, checksum});
  ReplaceFile(path, parts, Readers::kAnyone);
}

}  // namespace tenon::core
