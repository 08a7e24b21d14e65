#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tenon/types.hpp"

namespace tenon::core {

// Bounds the product of a tensor's nonzero dimensions, so that sizes and strides cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;
inline constexpr size_t kAlignment = 64;

enum class Memory : uint8_t {
  kHeap,      // Has an allocation of its own, so a run can return it to the caller.
  kPool,      // Comes from a run's MemoryPool, and must not outlive that run.
  kBorrowed,  // Belongs to the caller, or lies in the model file.
  kDevice,
};

struct Storage {
  void* data = nullptr;
  // Whoever holds the only reference may overwrite the data. Null for read-only borrowed memory.
  std::shared_ptr<void> owner{};
  Memory memory = Memory::kBorrowed;
  int64_t spare_axis = 0;  // As in TenonTensor.
  int64_t spare = 0;
};

// Allocates aligned memory. It counts against the memory budget, as that of pools and devices does.
Storage AllocateHeap(size_t bytes);

class MappedFile;

// Refers to bytes of a model. If they are many and lie in `file`, which may be null, the last owner
// drops their pages from the process's resident memory.
Storage Borrow(const std::shared_ptr<const MappedFile>& file, std::span<const std::byte> bytes);

constexpr const char* KindName(int32_t kind) {
  return kind == TENON_KIND_TENSOR     ? "a tensor"
         : kind == TENON_KIND_SEQUENCE ? "a sequence"
         : kind == TENON_KIND_MAP      ? "a map"
                                       : "none";
}

// A type, a shape and storage, any of which may still be unknown. Copies share the storage. It
// keeps its own C description, so that a call through the boundary converts nothing.
class Tensor {
 public:
  using Items = std::vector<std::shared_ptr<const Tensor>>;
  static constexpr size_t kMostDensifiedBytes = size_t{2} << 30;

  explicit Tensor(ElementType type = kUndefined);
  Tensor(ElementType type, Shape shape);
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  static Tensor Allocate(ElementType type, Shape shape);
  static Tensor Copy(ElementType type, Shape shape, const void* data);
  static Tensor String(std::string_view text) {
    return Scalar(TenonString{text.data(), text.size()});
  }
  static Tensor Container(int32_t kind, ElementType type, Items items = {});
  // A sequence with a map from `keys` to each row of `values`. Both are copied to the heap, in a
  // few allocations however many maps there are.
  static Tensor Maps(const Tensor& keys, const Tensor& values);
  // A constant without its zeros; see TENON_SPARSE. It counts as unaligned, so code that needs the
  // data calls CopyToHeap, which makes it dense.
  static Tensor Sparse(Shape shape, const Tensor& values, const Tensor& positions);
  // The float32 constant that has the numbers of `halves`; see TENON_NARROW. It counts as unaligned
  // too.
  static Tensor Narrow(const Tensor& halves);
  static Tensor Ints(Shape values) { return Copy(kInt64, Dims{std::ssize(values)}, values.data()); }
  template <class T>
  static Tensor Scalar(T value) {
    return Copy(kTypeOf<T>, {}, &value);
  }

  const TenonTensor* abi() const { return &abi_; }
  TensorView view() const { return TensorView(&abi_); }

  ElementType type() const { return view().type(); }
  int32_t kind() const { return abi_.kind; }
  bool is_optional() const { return (abi_.flags & TENON_OPTIONAL) != 0; }
  // Whether copying the bytes copies the whole value. Strings and containers hold pointers instead.
  bool is_flat() const { return kind() == TENON_KIND_TENSOR && type() != kString; }
  bool is_sparse() const { return view().is_sparse(); }
  bool is_encoded() const { return view().is_encoded(); }
  bool has_spare_room() const { return abi_.spare != 0; }
  std::span<const std::shared_ptr<const Tensor>> items() const;
  bool has_rank() const { return view().has_rank(); }
  size_t rank() const { return view().rank(); }
  Shape shape() const { return view().shape(); }
  // Whether every dimension is known, as count() and bytes() need.
  bool has_size() const;
  int64_t count() const { return view().count(); }
  size_t bytes() const { return view().bytes(); }
  // The size that the tensor would have if each empty axis had size 1. A kernel may loop over the
  // other axes of an empty tensor, so this bounds its work.
  size_t full_bytes() const;
  void* data() const { return abi_.data; }
  template <class T>
  std::span<T> As() const {
    return view().As<T>();
  }

  Storage storage() const { return {abi_.data, owner_, memory_, abi_.spare_axis, abi_.spare}; }
  Memory memory() const { return memory_; }
  bool is_sole_owner() const { return owner_.use_count() == 1; }
  bool is_aligned() const;

  void set_type(ElementType type) { abi_.type = type; }
  void set_kind(int32_t kind) { abi_.kind = kind; }
  // Copies the element type, the kind and the optional flag from `other`.
  void TypeLike(const Tensor& other);
  // Copies the kind and the shape from `other`, and shares its storage.
  void Share(const Tensor& other);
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
  // Moves the data to new memory of its own, with the text of strings and the items of a container.
  // The copy is dense.
  void CopyToHeap();
  // Makes each bool 0 or 1, as kernels expect, also in a container. It never writes to the data,
  // and copies it only if there is another byte.
  void NormalizeBools();

  // Return this sequence with one item inserted or erased. At either end of the sequence, that
  // takes amortized constant time.
  Tensor WithItem(size_t position, const Tensor& item) const;
  Tensor WithoutItem(size_t position) const;

 private:
  static Tensor Encoded(uint32_t flag, ElementType type, Shape shape, const Items& parts);
  Storage Densify() const;
  Storage Widen() const;
  // A sequence that shares this one's storage, and shows `count` items from position `first` on.
  Tensor Window(size_t first, size_t count) const;

  TenonTensor abi_;
  // Only the first `abi_.rank` are set. Clearing and copying all would slow every small step.
  std::array<int64_t, TENON_MAX_RANK> dims_;
  std::shared_ptr<void> owner_;
  Memory memory_ = Memory::kBorrowed;
};

}  // namespace tenon::core
