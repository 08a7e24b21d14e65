#include "core/base/attribute_list.h"

#include <utility>

namespace tenon::core {

void AttributeList::Set(std::string_view name, Tensor value) {
  Erase(name);
  if (value.memory() != Memory::kHeap) value.CopyToHeap();
  auto attribute = std::make_shared<Attribute>(Attribute{std::string(name), std::move(value)});
  attribute->value.set_name(attribute->name.c_str());
  pointers_.push_back(attribute->value.abi());
  owners_.push_back(std::move(attribute));
}

void AttributeList::SetAll(TenonTensors attributes) {
  for (size_t i = attributes.count; i-- > 0;) {
    const TensorView attribute(attributes.items[i]);
    Set(attribute.name(), Tensor::Copy(attribute.type(), attribute.shape(), attribute.data()));
  }
}

void AttributeList::CopyFrom(const AttributeList& other, std::string_view name) {
  for (const auto& attribute : other.owners_) {
    if (attribute->name == name) Set(name, attribute->value);
  }
}

void AttributeList::Erase(std::string_view name) {
  std::erase_if(pointers_, [&](const TenonTensor* tensor) { return tensor->name == name; });
  std::erase_if(owners_, [&](const auto& owner) { return owner->value.view().name() == name; });
}

}  // namespace tenon::core
