#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/tensor.h"
#include "tenon/node.hpp"

namespace tenon::core {

// Owns a node's attributes, each of which is a named tensor. Copies share them.
class AttributeList {
 public:
  void Set(std::string_view name, Tensor value);
  void SetInt(std::string_view name, int64_t value) { Set(name, Tensor::Scalar(value)); }
  void SetFloat(std::string_view name, float value) { Set(name, Tensor::Scalar(value)); }
  void SetInts(std::string_view name, Shape values) { Set(name, Tensor::Ints(values)); }
  void SetString(std::string_view name, std::string_view value) {
    Set(name, Tensor::String(value));
  }
  // Copies each of these named tensors. If a name occurs twice, the first one holds.
  void SetAll(TenonTensors attributes);
  // Does nothing if `other` has no such attribute.
  void CopyFrom(const AttributeList& other, std::string_view name);
  void Erase(std::string_view name);

  TenonTensors abi() const { return {pointers_.data(), pointers_.size()}; }

 private:
  struct Attribute {
    std::string name;
    Tensor value;
  };

  std::vector<std::shared_ptr<const Attribute>> owners_;
  std::vector<const TenonTensor*> pointers_;
};

}  // namespace tenon::core
