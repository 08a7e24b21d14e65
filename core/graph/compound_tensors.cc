// The members of Tensor that know of strings, containers and sparse constants.

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/graph/memory_budget.h"
#include "core/graph/tensor.h"

namespace tenon::core {
namespace {

struct Contents {
  Charge charge;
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

Tensor Tensor::Container(int32_t kind, ElementType type, Items items) {
  const auto contents =
      std::make_shared<Contents>(Contents{Charge(items.size() * sizeof(Tensor)), std::move(items)});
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
