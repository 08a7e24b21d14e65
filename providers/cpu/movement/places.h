// Turns the indices of a Gather or Scatter operator, its input 1, into places in its data, input 0.
// The kernels take the places a batch at a time, so their offsets never leave the first cache.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "providers/cpu/common/cursor.h"
#include "providers/cpu/settings.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Each place is bytes() contiguous bytes at an offset, which counts bytes too.
class Places {
 public:
  static constexpr int64_t kBatch = 256;
  struct alignas(64) Batch : std::array<int64_t, kBatch> {};

  // For Gather: each index selects along an axis, within the first position of the axes before it.
  static Places OfSlices(const KernelContext& context, size_t axis);
  // For GatherElements and ScatterElements: each index replaces one of its own coordinates. `data`
  // is the tensor that the kernel will access, which has the shape of input 0.
  static Places OfElements(const KernelContext& context, size_t axis, TensorView data);
  // For GatherND and ScatterND: each row of the indices holds the coordinates of a place.
  static Places OfCoordinates(const KernelContext& context, size_t batch_axes);

  int64_t count() const { return count_; }
  int64_t bytes() const { return bytes_; }
  // What a place costs, for ParallelRanges.
  int64_t cost() const { return 2 + bytes_ / 4; }

  // Returns the offsets of the places from `first` up to `end`, or of as many as `batch` holds.
  // Refuses an index that is out of range.
  std::span<const int64_t> Find(int64_t first, int64_t end, Batch& batch) const;
  // Returns all offsets, in scratch memory.
  std::span<const int64_t> FindAll(const Context& context) const;

 private:
  // The coordinates of a place select along `length` axes from `axis` on.
  Places(const KernelContext& context, size_t axis, size_t length);

  // Call this once `rows_` has the shape in which the places are arranged. The `source` of a
  // position in it is added to that place's offset.
  void Arrange();
  // Returns one coordinate of each of `count` places, which it may have to copy to `staged`.
  const int64_t* Coordinates(int64_t first, int64_t count, int64_t axis, Batch& staged) const;
  void Prefetch(int64_t first, int64_t count) const;

  Isa isa_;
  TensorView indices_;
  Shape sizes_;  // Of the axes that the coordinates select along.
  int64_t bytes_;
  Dims strides_;  // Of the same axes.
  int64_t count_ = 0;
  // A short last axis is taken out of the arrangement, which then has rows of `width_` places.
  // `pattern_` has the offsets that the positions of consecutive rows add, from a row's start on.
  CopyAxes rows_;
  int64_t width_ = 1;
  std::array<int64_t, 2 * kBatch> pattern_;

  // The places may move through the data one small part at a time.
  struct Parts {
    const void* data = nullptr;
    int64_t places = 0;  // In each part.
    int64_t bytes_for_place = 0;
  } parts_;
};

// Copies `bytes` bytes from each offset in `source`, to one after another in `target`.
void GatherBytes(const std::byte* source, std::span<const int64_t> offsets, int64_t bytes,
                 std::byte* target);

}  // namespace tenon::cpu
