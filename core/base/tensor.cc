#include "core/base/tensor.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/base/platform/files.h"
#include "core/base/platform/pages.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace tenon::core {

Storage AllocateHeap(size_t bytes) {
  // Below this, malloc recycles blocks, which is cheaper than faulting in new pages.
  constexpr size_t kOwnPages = 16 * kHugePage;
  Charge charge(bytes);
  charge.Add(sizeof(Tensor));  // Many tiny tensors must reach the limit too.
  std::shared_ptr<void> pages = bytes >= kOwnPages ? AllocatePages(bytes) : nullptr;
  // Aligned by hand: the scraps that glibc cuts off aligned blocks fragment each thread's heap.
  size_t space = bytes + kAlignment;
  auto block = pages ? nullptr : std::make_unique_for_overwrite<std::byte[]>(space);
  void* data = pages ? pages.get() : block.get();
  std::align(kAlignment, bytes, data, space);
#ifdef __SANITIZE_ADDRESS__
  if (block) {
    ASAN_POISON_MEMORY_REGION(block.get(), bytes + kAlignment);
    ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  }
#endif
  auto keep = [pages = std::move(pages), block = std::move(block),
               charge = std::move(charge)](void*) {};
  return {data, {data, std::move(keep)}, Memory::kHeap};
}

Storage Borrow(const std::shared_ptr<const MappedFile>& file, std::span<const std::byte> bytes) {
  constexpr size_t kWorthEvicting = size_t{64} << 10;
  void* data = const_cast<std::byte*>(bytes.data());
  if (!file || bytes.size() < kWorthEvicting) {
    return {data, {std::const_pointer_cast<MappedFile>(file), data}};
  }
  return {data, {data, [file, bytes](void*) { file->Evict(bytes); }}};
}

Tensor::Tensor(ElementType type)
    : abi_{.size = sizeof(TenonTensor), .name = "", .type = type, .rank = -1} {
  abi_.dims = dims_.data();
}

Tensor::Tensor(ElementType type, Shape shape) : Tensor(type) { SetShape(shape); }
Tensor::Tensor(const Tensor& other) : Tensor() { *this = other; }
Tensor::Tensor(Tensor&& other) noexcept : Tensor() { *this = std::move(other); }
Tensor::~Tensor() = default;

Tensor& Tensor::operator=(const Tensor& other) {
  if (this == &other) return *this;
  abi_ = other.abi_;
  abi_.dims = dims_.data();
  std::ranges::copy(other.shape(), dims_.begin());
  owner_ = other.owner_;
  memory_ = other.memory_;
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this == &other) return *this;
  std::shared_ptr<void> owner = std::move(other.owner_);
  *this = other;
  owner_ = std::move(owner);
  other.Detach();
  return *this;
}

Tensor Tensor::Allocate(ElementType type, Shape shape) {
  Tensor tensor(type, shape);
  tensor.Attach(AllocateHeap(tensor.bytes()));
  if (type == kString) std::memset(tensor.data(), 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::Copy(ElementType type, Shape shape, const void* data) {
  Tensor tensor(type, shape);
  tensor.Attach({const_cast<void*>(data)});
  tensor.CopyToHeap();
  return tensor;
}

void Tensor::TypeLike(const Tensor& other) {
  set_type(other.type());
  set_kind(other.kind());
  set_flag(TENON_OPTIONAL, other.is_optional());
}

void Tensor::Share(const Tensor& other) {
  set_kind(other.kind());
  SetShape(other.shape());
  Attach(other.storage());
}

bool Tensor::has_size() const { return has_rank() && std::ranges::all_of(shape(), IsKnown); }

size_t Tensor::full_bytes() const {
  uint64_t bits = Bits(type());
  for (const int64_t dim : shape()) bits *= std::max<int64_t>(dim, 1);
  return std::min<uint64_t>((bits + 7) / 8, SIZE_MAX);
}

bool Tensor::is_aligned() const {
  const size_t alignment = std::clamp<size_t>(Bits(type()) / (type() == kComplex64 ? 16 : 8), 1, 8);
  return !is_encoded() && reinterpret_cast<uintptr_t>(data()) % alignment == 0;
}

void Tensor::SetShape(Shape shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) {
    if (dim == 0 || !IsKnown(dim)) continue;
    Require(dim > 0, "the shape ", shape, " has a negative dimension");
    Require(!__builtin_mul_overflow(count, dim, &count) && count <= kMaxElements, "the shape ",
            shape, " is past the limit of 2^48 elements");
  }
  if (shape.size() > dims_.size()) {
    Fail(TENON_UNSUPPORTED, shape.size(), " axes are past the limit of ", TENON_MAX_RANK);
  }
  // The shape may be a part of this tensor's own.
  for (size_t axis = 0; axis < shape.size(); ++axis) dims_[axis] = shape[axis];
  abi_.rank = std::ssize(shape);
}

void Tensor::Attach(Storage storage) {
  set_flag(TENON_SPARSE | TENON_NARROW, false);
  abi_.spare_axis = storage.spare_axis;
  abi_.spare = storage.spare;
  abi_.data = storage.data;
  owner_ = std::move(storage.owner);
  memory_ = storage.memory;
}

}  // namespace tenon::core
