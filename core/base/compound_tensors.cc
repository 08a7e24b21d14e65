// The members of Tensor that know of strings, bools, containers and encoded constants.

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/base/memory_budget.h"
#include "core/base/tensor.h"

namespace tenon::core {
namespace {

// The maps of Tensor::Maps. Most callers read them only through their C descriptions, so they
// become Tensors only when someone asks for the items.
struct MapTable {
  struct Row {
    TenonTensor map;
    TenonTensor values;
    const TenonTensor* pair[2];
  };

  void Fill(Tensor::Items& items) {
    const std::scoped_lock lock(mutex);
    if (!items.empty() || rows.empty()) return;
    Tensor::Items maps;
    for (const Row& row : rows) {
      const auto own = std::make_shared<Tensor>(values.type(), keys->shape());
      own->Attach({row.values.data, values.storage().owner, Memory::kHeap});
      auto map =
          std::make_shared<Tensor>(Tensor::Container(TENON_KIND_MAP, values.type(), {keys, own}));
      map->Attach({map->data(), map->storage().owner, Memory::kHeap});
      maps.push_back(std::move(map));
    }
    items = std::move(maps);
  }

  std::shared_ptr<Tensor> keys;
  Tensor values;
  std::vector<Row> rows;
  std::mutex mutex;
};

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
  std::unique_ptr<MapTable> table{};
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

// Returns the bits of the float32 that equals a float16.
uint32_t FromFloat16(uint32_t half) {
  const uint32_t size = half & 0x7fff;
  const uint32_t wide = size < 0x400 ? std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F)
                        : size < 0x7c00 ? (size << 13) + ((127 - 15) << 23)
                                        : size << 13 | 0x7f800000;
  return (half & 0x8000) << 16 | wide;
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

Tensor Tensor::Maps(const Tensor& keys, const Tensor& values) {
  static constexpr int64_t kPair = 2;
  const int64_t count = keys.count() > 0 ? values.count() / keys.count() : 0;
  const auto contents =
      std::make_shared<Contents>(Contents{Charge(count * sizeof(MapTable::Row)), {}});
  MapTable& table = *(contents->table = std::make_unique<MapTable>());
  table.keys = std::make_shared<Tensor>(Copy(keys.type(), keys.shape(), keys.data()));
  table.values = Copy(values.type(), values.shape(), values.data());

  MapTable::Row model = {*table.values.abi(), *table.values.abi(), {table.keys->abi()}};
  model.map.kind = TENON_KIND_MAP;
  model.map.rank = model.values.rank = 1;
  model.map.dims = &kPair;
  model.values.dims = table.keys->shape().data();
  table.rows.assign(count, model);
  contents->descriptions.reserve(count);
  const int64_t row_bytes = keys.count() * Bits(values.type()) / 8;
  for (MapTable::Row& row : table.rows) {
    row.map.data = static_cast<void*>(row.pair);
    row.pair[1] = &row.values;
    row.values.data =
        static_cast<std::byte*>(row.values.data) + contents->descriptions.size() * row_bytes;
    contents->descriptions.push_back(&row.map);
  }
  Tensor sequence(values.type(), {&count, 1});
  sequence.set_kind(TENON_KIND_SEQUENCE);
  sequence.Attach({static_cast<void*>(contents->descriptions.data()), contents, Memory::kHeap});
  return sequence;
}

Tensor Tensor::Encoded(uint32_t flag, ElementType type, Shape shape, const Items& parts) {
  Tensor encoded(type, shape);
  encoded.Attach(Container(TENON_KIND_SEQUENCE, kUndefined, parts).storage());
  encoded.set_flag(flag, true);
  return encoded;
}

Tensor Tensor::Sparse(Shape shape, const Tensor& values, const Tensor& positions) {
  return Encoded(TENON_SPARSE, values.type(), shape,
                 {std::make_shared<Tensor>(values), std::make_shared<Tensor>(positions)});
}

Tensor Tensor::Narrow(const Tensor& halves) {
  return Encoded(TENON_NARROW, kFloat32, halves.shape(), {std::make_shared<Tensor>(halves)});
}

Storage Tensor::Widen() const {
  const Tensor& halves = *items()[0];
  const bool is_float16 = halves.type() == kFloat16;
  Storage wide = AllocateHeap(bytes());
  const auto* next = static_cast<const uint8_t*>(halves.data());
  for (uint32_t& bits : std::span(static_cast<uint32_t*>(wide.data), count())) {
    bits = uint32_t{next[0]} << 16 | uint32_t{next[1]} << 24;
    if (is_float16) bits = FromFloat16(bits >> 16);
    next += 2;
  }
  return wide;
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
  Contents& contents = ContentsOf(owner_);
  if (MapTable* table = contents.table.get()) table->Fill(contents.items);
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
  if (type() != kBool || memory() == Memory::kDevice || has_spare_room() ||
      !HasBytesAboveOne(*this)) {
    return;
  }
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
  if (is_encoded()) {
    Attach(is_sparse() ? Densify() : Widen());
    if (is_flat()) return;
  }
  if (type() == kString) return Attach(CopyStrings(As<const TenonString>()));
  Storage copy = AllocateHeap(bytes());
  // With spare room, the data is a run of elements for each position on the axes before that room.
  const size_t runs = has_spare_room() ? ElementCount(shape().first(abi_.spare_axis)) : 1;
  for (size_t i = 0, size = bytes(); i < runs && size > 0; ++i) {
    const size_t pitch = i == 0 ? 0 : ElementCount(view().extents()) / runs * Bits(type()) / 8;
    std::memcpy(static_cast<char*>(copy.data) + i * (size / runs),
                static_cast<const char*>(data()) + i * pitch, size / runs);
  }
  Attach(std::move(copy));
}

}  // namespace tenon::core
