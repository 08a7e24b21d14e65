#include "providers/cpu/movement/places.h"

#include <algorithm>
#include <utility>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/movers.h"
#include "providers/cpu/common/vectorized.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kLineBytes = 64;

// Sets offsets[i] to start + bases[i] + stride * indices[i], and returns whether all indices are in
// range. The bases may be the offsets themselves.
bool AddIndices(const int64_t* indices, int64_t count, int64_t size, int64_t stride, int64_t start,
                const int64_t* bases, int64_t* offsets) {
  int64_t signs = 0;
  TENON_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = indices[i] + (indices[i] < 0 ? size : 0);
    signs |= index | (size - 1 - index);
    offsets[i] = start + bases[i] + index * stride;
  }
  return signs >= 0;
}

}  // namespace

Places::Places(const KernelContext& context, size_t axis, size_t length)
    : isa_(IsaOf(context)),
      indices_(context.input(1)),
      sizes_(context.input(0).shape().subspan(axis, length)),
      bytes_(ElementCount(context.input(0).shape().subspan(axis + length)) *
             static_cast<int64_t>(SizeOf(context.input(0).type()))),
      strides_(Strides(sizes_)) {
  for (int64_t& stride : strides_) stride *= bytes_;
}

void Places::Arrange() {
  count_ = rows_.positions();
  if (rows_.size() == 0) rows_.Append({1, 0, 0});
  CopyAxis row = {1, 0, 0};
  if (rows_.size() > 1 && rows_.back().size <= kBatch) row = rows_.Take(rows_.size() - 1);
  width_ = row.size;
  const int64_t length = std::min(rows_.back().size * width_, kBatch + width_);
  for (int64_t i = 0, column = 0, start = 0; i < length; ++i) {
    pattern_[i] = start + column * row.source;
    if (++column < width_) continue;
    column = 0;
    start += rows_.back().source;
  }
}

Places Places::OfSlices(const KernelContext& context, size_t axis) {
  Places places(context, axis, 1);
  places.rows_.Append({context.input(1).count(), 0, 0});
  places.Arrange();
  return places;
}

Places Places::OfElements(const KernelContext& context, size_t axis, TensorView data) {
  Places places(context, axis, 1);
  places.bytes_ = static_cast<int64_t>(SizeOf(data.type()));
  const Shape shape = context.input(1).shape();
  const Dims strides = Strides(data.shape());
  for (size_t i = 0; i < shape.size(); ++i) {
    places.rows_.Merge({shape[i], 0, i == axis ? 0 : strides[i] * places.bytes_});
  }
  places.Arrange();
  // The places of each position before the axis lie in one part of the data. It is worth loading
  // whole if it fits a quarter of the second cache, and if they touch most of its cache lines.
  const int64_t part = ElementCount(data.shape().subspan(axis)) * places.bytes_;
  const int64_t in_part = ElementCount(shape.subspan(axis));
  if (part <= CachesOf(context).level2 && part < kLineBytes * in_part) {
    places.parts_ = {data.data(), in_part, part / in_part};
  }
  return places;
}

Places Places::OfCoordinates(const KernelContext& context, size_t batch_axes) {
  const Shape shape = context.input(1).shape();
  Places places(context, batch_axes, shape.back());
  const AroundAxis rows(shape, batch_axes, shape.size() - 1);
  places.rows_.Merge({rows.outer, 0, ElementCount(places.sizes_) * places.bytes_});
  places.rows_.Merge({rows.size, 0, 0});
  places.Arrange();
  return places;
}

// The processor does not foresee which part of the data comes next, since the accesses within a
// part are random. And it stops loading indices ahead while the kernel uses a batch.
void Places::Prefetch(int64_t first, int64_t count) const {
  constexpr int64_t kPlacesAhead = 1024;
  const auto fetch = [&](const void* data, int64_t bytes_for_place, int64_t ahead) {
    const int64_t end = std::min(first + ahead + count, count_) * bytes_for_place;
    for (int64_t i = (first + ahead) * bytes_for_place; i < end; i += kLineBytes) {
      __builtin_prefetch(static_cast<const std::byte*>(data) + i);
      asm volatile("");  // GCC would otherwise take the loop for empty, and drop it.
    }
  };
  fetch(indices_.data(), std::ssize(sizes_) * (indices_.type() == kInt32 ? 4 : 8), kPlacesAhead);
  fetch(parts_.data, parts_.bytes_for_place, std::max(parts_.places, kPlacesAhead));
}

const int64_t* Places::Coordinates(int64_t first, int64_t count, int64_t axis,
                                   Batch& staged) const {
  const int64_t length = std::ssize(sizes_);
  const auto stage = [&](const auto* all) {
    for (int64_t i = 0; i < count; ++i) staged[i] = all[(first + i) * length + axis];
    return staged.data();
  };
  if (indices_.type() == kInt32) return stage(static_cast<const int32_t*>(indices_.data()));
  const auto* all = static_cast<const int64_t*>(indices_.data());
  return length == 1 ? all + first : stage(all);
}

std::span<const int64_t> Places::Find(int64_t first, int64_t end, Batch& batch) const {
  const int64_t count = std::min(end - first, kBatch);
  Prefetch(first, count);
  Batch staged;
  int64_t done = 0;
  int64_t column = first % width_;
  const auto find_run = [&](const Cursor& at, int64_t rows) {
    const int64_t length = std::min(rows * width_ - column, count - done);
    int64_t start = at.source();
    const int64_t* bases = &pattern_[std::exchange(column, 0)];
    int64_t* offsets = &batch[done];
    for (int64_t i = 0; sizes_.empty() && i < length; ++i) offsets[i] = start + bases[i];
    for (size_t axis = 0; axis < sizes_.size(); ++axis, start = 0, bases = offsets) {
      const int64_t* indices =
          Coordinates(first + done, length, static_cast<int64_t>(axis), staged);
      const bool are_valid = Vectorized<AddIndices>(isa_)(indices, length, sizes_[axis],
                                                          strides_[axis], start, bases, offsets);
      for (int64_t i = 0; !are_valid && i < length; ++i) ResolveIndex(indices[i], sizes_[axis]);
    }
    done += length;
  };
  ForEachRun(rows_, first / width_, CeilDiv(first + count, width_), find_run);
  return {batch.data(), static_cast<size_t>(count)};
}

std::span<const int64_t> Places::FindAll(const Context& context) const {
  const std::span offsets(context.Scratch<int64_t>(count_), count_);
  Batch batch;
  for (int64_t first = 0; first < count_; first += kBatch) {
    std::ranges::copy(Find(first, count_, batch), &offsets[first]);
  }
  return offsets;
}

void GatherBytes(const std::byte* source, std::span<const int64_t> offsets, int64_t bytes,
                 std::byte* target) {
  WithMover(bytes, [=](auto move) {
    std::byte* next = target;
    size_t i = 0;
    for (; i + 2 <= offsets.size(); i += 2, next += 2 * move.bytes) {
      move(next, source + offsets[i]);
      move(next + move.bytes, source + offsets[i + 1]);
    }
    if (i < offsets.size()) move(next, source + offsets[i]);
  });
}

}  // namespace tenon::cpu
