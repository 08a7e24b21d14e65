#pragma once

#include <memory>
#include <string>
#include <vector>

#include "drop_in/entry.h"
#include "drop_in/memory.h"

// A tensor or a container. Copies share the data, and keep it alive.
struct OrtValue {
 public:
  // Shares a value's data, except that it copies the text of a string tensor. `owner` is whatever
  // must live as long as the data is in use.
  explicit OrtValue(tenon::Value value, std::shared_ptr<const void> owner = nullptr);
  // Refers to a kernel's operand.
  static OrtValue Around(tenon::TensorView tensor);
  // Copies a tensor, into memory from the allocator unless it holds strings.
  static OrtValue CopyOf(tenon::TensorView tensor, OrtAllocator& allocator);
  static OrtValue Allocate(tenon::ElementType type, tenon::Shape shape, OrtAllocator& allocator);

  // For the kind, the type and the shape. The elements of a string tensor are in Texts().
  tenon::TensorView view() const { return value_.view(); }
  bool is_tensor() const { return value_.kind() == TENON_KIND_TENSOR; }
  bool holds_numbers() const { return is_tensor() && texts_ == nullptr; }

  // These fail for any other kind of value.
  tenon::TensorView Tensor() const;
  std::vector<std::string>& Texts() const;

  // The value for a run. Its strings point into this object, until one of them changes.
  tenon::Value Current() const;

  // Takes on the contents of a value that has the same type and, if it is a tensor, the same shape.
  void Assign(const OrtValue& source);

  const OrtMemoryInfo& memory() const { return memory_ ? *memory_ : tenon::drop_in::HostMemory(); }
  void set_memory(const OrtMemoryInfo& memory);

 private:
  tenon::Value value_;
  // Programs may change strings in place, and old ones take the data for an array of std::string.
  std::shared_ptr<std::vector<std::string>> texts_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const OrtMemoryInfo> memory_;
};
