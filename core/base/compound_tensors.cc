// The members of Tensor that know of strings, bools, containers and sparse constants.

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/base/tensor.h"

namespace tenon::core {
namespace {

// A container is a window into its contents. The sequences that are made from each other by
// inserting and erasing at the ends share their contents, and each sees only its own window:
//
//   items   null  a  b  c  null      Appending to `longer` fills the null after it. Appending to
//   shorter      [a  b]              `shorter` has to copy, unless `longer` is gone.
//   longer       [a  b  c]
//
// Only a run makes contents with nulls, so runs never write to contents that they share.
struct Contents {
  size_t PositionOf(const void* description) const {
    return static_cast<const TenonTensor* const*>(description) - descriptions.data();
  }

  Charge charge;
  Tensor::Items items;
  std::vector<const TenonTensor*> descriptions{};
};

Contents& ContentsOf(const std::shared_ptr<void>& owner) {
  return *static_cast<Contents*>(owner.get());
}

bool HasBytesAboveOne(const Tensor& bools) {
  if (bools.kind() != TENON_KIND_TENSOR) {
    return std::ranges::any_of(bools.items(), [](const auto& item) {
      return item->type() == kBool && HasBytesAboveOne(*item);
    });
  }
  const auto* bytes = static_cast<const uint8_t*>(bools.data());
  const size_t count = bools.bytes();
  uint64_t seen = 0;
  size_t i = 0;
  for (uint64_t word = 0; i + sizeof(word) <= count; i += sizeof(word)) {
    std::memcpy(&word, bytes + i, sizeof(word));
    seen |= word;
  }
  for (; i < count; ++i) seen |= bytes[i];
  return (seen & ~uint64_t{0x0101010101010101}) != 0;
}

// Copies strings into one block of memory: first the TenonString elements, and then their text.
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
  contents->descriptions.reserve(contents->items.size());
  for (const auto& item : contents->items) {
    contents->descriptions.push_back(item ? item->abi() : nullptr);
  }
  Tensor container(type, Dims{std::ssize(contents->items)});
  container.set_kind(kind);
  // The items may lie in a run's pool, so the container counts as pool memory too.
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
  if (bytes() > kMostDensifiedBytes) {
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

std::span<const std::shared_ptr<const Tensor>> Tensor::items() const {
  const Contents& contents = ContentsOf(owner_);
  if (kind() != TENON_KIND_SEQUENCE) return contents.items;
  return std::span(contents.items).subspan(contents.PositionOf(data()), count());
}

Tensor Tensor::Window(size_t first, size_t count) const {
  Tensor window(type(), Dims{static_cast<int64_t>(count)});
  window.set_kind(kind());
  void* start = static_cast<void*>(ContentsOf(owner_).descriptions.data() + first);
  window.Attach({start, owner_, Memory::kPool});
  return window;
}

Tensor Tensor::WithItem(size_t position, const Tensor& item) const {
  Contents& contents = ContentsOf(owner_);
  const auto old = items();
  const size_t first = contents.PositionOf(data());
  const auto added = std::make_shared<const Tensor>(item);
  const auto fill = [&](size_t place) {
    if (place >= contents.items.size() || (contents.items[place] && !is_sole_owner())) return false;
    contents.items[place] = added;
    contents.descriptions[place] = added->abi();
    return true;
  };
  if (position == old.size() && fill(first + position)) return Window(first, old.size() + 1);
  if (position == 0 && first > 0 && fill(first - 1)) return Window(first - 1, old.size() + 1);

  const size_t room = position == 0 || position == old.size() ? old.size() / 2 : 0;
  Items wider(room + old.size() + 1 + room);
  auto next = std::ranges::copy(old.first(position), wider.begin() + room).out;
  *next++ = added;
  std::ranges::copy(old.subspan(position), next);
  return Container(kind(), type(), std::move(wider)).Window(room, old.size() + 1);
}

Tensor Tensor::WithoutItem(size_t position) const {
  const auto old = items();
  const size_t first = ContentsOf(owner_).PositionOf(data());
  if (position == 0) return Window(first + 1, old.size() - 1);
  if (position + 1 == old.size()) return Window(first, old.size() - 1);
  Items rest(old.begin(), old.end());
  rest.erase(rest.begin() + position);
  return Container(kind(), type(), std::move(rest));
}

void Tensor::NormalizeBools() {
  if (type() != kBool || memory() == Memory::kDevice || !HasBytesAboveOne(*this)) return;
  CopyToHeap();
  const auto normalize = [](const Tensor& copy) {
    if (copy.type() != kBool) return;
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(copy.data()), copy.bytes())) {
      byte = byte != 0 ? 1 : 0;
    }
  };
  if (kind() == TENON_KIND_TENSOR) return normalize(*this);
  for (const auto& item : items()) normalize(*item);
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
