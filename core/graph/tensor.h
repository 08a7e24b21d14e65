#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenon/types.hpp"

namespace tenon::core {

// Bounds the product of a tensor's nonzero dimensions, so that sizes and strides cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;
inline constexpr size_t kAlignment = 64;

enum class Memory : uint8_t {
  kHeap,      // Can be handed to the caller.
  kPool,      // Belongs to one run.
  kBorrowed,  // The caller's, or the model file's.
  kDevice,
};

struct Storage {
  void* data = nullptr;
  // Whoever holds the only reference may overwrite the data. Null for read-only borrowed memory.
  std::shared_ptr<void> owner{};
  Memory memory = Memory::kBorrowed;
};

Storage AllocateHeap(size_t bytes);

// A type, a shape and storage, any of which may still be unknown. Copies share the storage. It
// keeps its own C description, so that a call through the boundary converts nothing.
class Tensor {
 public:
  explicit Tensor(ElementType type = kUndefined);
  Tensor(ElementType type, Shape shape);
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  static Tensor Allocate(ElementType type, Shape shape);
  static Tensor Copy(ElementType type, Shape shape, const void* data);
  static Tensor Strings(Shape shape, std::vector<std::string> strings);
  static Tensor Ints(Shape values) { return Copy(kInt64, Dims{std::ssize(values)}, values.data()); }
  template <class T>
  static Tensor Scalar(T value) {
    return Copy(kTypeOf<T>, {}, &value);
  }

  const TenonTensor* abi() const { return &abi_; }
  TensorView view() const { return TensorView(&abi_); }

  ElementType type() const { return view().type(); }
  bool has_rank() const { return view().has_rank(); }
  size_t rank() const { return view().rank(); }
  Shape shape() const { return view().shape(); }
  // Whether every dimension is known, as count() and bytes() need.
  bool has_size() const;
  int64_t count() const { return view().count(); }
  size_t bytes() const { return view().bytes(); }
  void* data() const { return abi_.data; }
  template <class T>
  std::span<T> As() const {
    return view().As<T>();
  }

  Storage storage() const { return {abi_.data, owner_, memory_}; }
  Memory memory() const { return memory_; }
  bool is_sole_owner() const { return owner_.use_count() == 1; }
  bool is_aligned() const;

  void set_type(ElementType type) { abi_.type = type; }
  void set_name(const char* name) { abi_.name = name; }
  void set_flag(uint32_t flag, bool on) {
    abi_.flags = on ? abi_.flags | flag : abi_.flags & ~flag;
  }
  // Refuses negative and oversized dimensions.
  void SetShape(Shape shape);
  void ForgetShape() { abi_.rank = -1; }
  void Attach(Storage storage);
  void Detach() { Attach({}); }
  // Makes this the sole owner of memory that the caller keeps alive and lets a run write to.
  void AllowOverwriting() {
    Attach({data(), {data(), [](void*) {}}});
  }
  // Moves the data to new memory of its own.
  void CopyToHeap();

 private:
  TenonTensor abi_;
  Dims dims_;
  std::shared_ptr<void> owner_;
  Memory memory_ = Memory::kBorrowed;
};

}  // namespace tenon::core
