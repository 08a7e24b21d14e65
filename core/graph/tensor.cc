#include "core/graph/tensor.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "core/platform/pages.h"

namespace tenon::core {
namespace {

struct Contents {
  Tensor::Items items;
  std::vector<const TenonTensor*> descriptions{};
};

// The text follows the elements, in one block.
Storage CopyStrings(std::span<const TenonString> strings) {
  size_t bytes = strings.size_bytes();
  for (const TenonString& text : strings) bytes += text.length;
  Storage copy = AllocateHeap(bytes);
  auto* element = static_cast<TenonString*>(copy.data);
  char* next = static_cast<char*>(copy.data) + strings.size_bytes();
  for (const TenonString& text : strings) {
    *element++ = {next, text.length};
    next = std::copy_n(text.data, text.length, next);
  }
  return copy;
}

}  // namespace

Storage AllocateHeap(size_t bytes) {
  // Below this, malloc recycles blocks, which is cheaper than faulting in new pages.
  constexpr size_t kOwnPages = 16 * kHugePage;
  constexpr std::align_val_t kAligned{kAlignment};
  const auto release = [](void* data) { ::operator delete(data, kAligned); };
  std::shared_ptr<void> owner =
      bytes >= kOwnPages ? AllocatePages(bytes)
                         : std::shared_ptr<void>(::operator new(bytes, kAligned), release);
  void* data = owner.get();
  return {data, std::move(owner), Memory::kHeap};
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
  dims_ = other.dims_;
  owner_ = other.owner_;
  memory_ = other.memory_;
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this == &other) return *this;
  *this = other;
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

Tensor Tensor::Container(int32_t kind, ElementType type, Items items) {
  const auto contents = std::make_shared<Contents>(Contents{std::move(items)});
  for (const auto& item : contents->items) contents->descriptions.push_back(item->abi());
  Tensor container(type, Dims{std::ssize(contents->items)});
  container.set_kind(kind);
  // Its items may be a run's.
  container.Attach({static_cast<void*>(contents->descriptions.data()), contents, Memory::kPool});
  return container;
}

Tensor Tensor::Sparse(Shape shape, const Tensor& values, const Tensor& positions) {
  Tensor sparse(values.type(), shape);
  const Items parts = {std::make_shared<Tensor>(values), std::make_shared<Tensor>(positions)};
  sparse.Attach(Container(TENON_KIND_SEQUENCE, kUndefined, parts).storage());
  sparse.set_flag(TENON_SPARSE, true);
  return sparse;
}

Storage Tensor::Densify() const {
  if (bytes() > size_t{2} << 30) {
    Fail(TENON_UNSUPPORTED, "the sparse tensor \"", view().name(),
         "\" would have to be made dense, which is past the limit of 2 GB");
  }
  Storage dense = AllocateHeap(bytes());
  std::memset(dense.data, 0, bytes());
  const size_t size = Bits(type()) / 8;
  const auto* value = static_cast<const char*>(items()[0]->data());
  for (const int64_t position : items()[1]->As<const int64_t>()) {
    std::memcpy(static_cast<char*>(dense.data) + position * size, value, size);
    value += size;
  }
  return dense;
}

const Tensor::Items& Tensor::items() const {
  return static_cast<const Contents*>(owner_.get())->items;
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

bool Tensor::is_aligned() const {
  const size_t alignment = std::clamp<size_t>(Bits(type()) / (type() == kComplex64 ? 16 : 8), 1, 8);
  return !is_sparse() && reinterpret_cast<uintptr_t>(data()) % alignment == 0;
}

void Tensor::SetShape(Shape shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) {
    if (dim == 0 || !IsKnown(dim)) continue;
    Require(dim > 0, "the shape ", shape, " has a negative dimension");
    Require(!__builtin_mul_overflow(count, dim, &count) && count <= kMaxElements, "the shape ",
            shape, " is past the limit of 2^48 elements");
  }
  dims_ = shape;
  abi_.rank = std::ssize(shape);
}

void Tensor::Attach(Storage storage) {
  set_flag(TENON_SPARSE, false);
  abi_.data = storage.data;
  owner_ = std::move(storage.owner);
  memory_ = storage.memory;
}

void Tensor::CopyToHeap() {
  if (kind() != TENON_KIND_TENSOR) {
    Items copies;
    for (const auto& item : items()) {
      const auto copy = std::make_shared<Tensor>(*item);
      copy->CopyToHeap();
      copies.push_back(copy);
    }
    Share(Container(kind(), type(), std::move(copies)));
    memory_ = Memory::kHeap;
    return;
  }
  if (is_sparse()) {
    Attach(Densify());
    if (is_flat()) return;
  }
  if (type() == kString) return Attach(CopyStrings(As<const TenonString>()));
  Storage copy = AllocateHeap(bytes());
  if (bytes() > 0) std::memcpy(copy.data, data(), bytes());
  Attach(std::move(copy));
}

}  // namespace tenon::core
