// Walks the positions of a shape in row-major order, and keeps the offset of the position in a
// target and in a source.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "tenon/types.hpp"

namespace tenon::cpu {

// The size of an axis, and its strides on both sides.
struct CopyAxis {
  int64_t size;
  int64_t target;
  int64_t source;
};

// The axes of a walk, with the outermost first.
class CopyAxes {
 public:
  // Adds an inner axis. It is dropped if its size is 1, and merged into the last one if both sides
  // are contiguous across the two.
  void Merge(CopyAxis axis) {
    if (axis.size == 1) return;
    if (count_ > 0 && back().target == axis.target * axis.size &&
        back().source == axis.source * axis.size) {
      axis.size *= Take(count_ - 1).size;
    }
    Append(axis);
  }
  void Append(CopyAxis axis) { axes_[count_++] = axis; }
  CopyAxis Take(size_t index) {
    const CopyAxis taken = axes_[index];
    for (--count_; index < count_; ++index) axes_[index] = axes_[index + 1];
    return taken;
  }

  size_t size() const { return count_; }
  const CopyAxis& operator[](size_t index) const { return axes_[index]; }
  const CopyAxis& back() const { return axes_[count_ - 1]; }
  int64_t positions() const {
    int64_t product = 1;
    for (size_t i = 0; i < count_; ++i) product *= axes_[i].size;
    return product;
  }

 private:
  std::array<CopyAxis, TENON_MAX_RANK> axes_;
  size_t count_ = 0;
};

class Cursor {
 public:
  // Starts at the position that has this row-major index. There must be an axis, and no empty one.
  Cursor(const CopyAxes& axes, int64_t index) : axes_(axes), last_(axes.size() - 1) {
    for (size_t i = axes.size(); i-- > 0;) {
      position_[i] = index == 0 ? 0 : index % axes[i].size;
      index = index == 0 ? 0 : index / axes[i].size;
      Move(i, position_[i]);
    }
  }

  int64_t target() const { return target_; }
  int64_t source() const { return source_; }
  int64_t position(size_t axis) const { return position_[axis]; }
  // How many positions remain along the last axis, including this one.
  int64_t left_in_row() const { return axes_[last_].size - position_[last_]; }

  // Moves on by at most left_in_row() positions.
  void Advance(int64_t count) {
    for (size_t i = last_;; count = 1, --i) {
      position_[i] += count;
      Move(i, count);
      if (position_[i] < axes_[i].size || i == 0) return;
      Move(i, -position_[i]);
      position_[i] = 0;
    }
  }

 private:
  void Move(size_t axis, int64_t count) {
    target_ += count * axes_[axis].target;
    source_ += count * axes_[axis].source;
  }

  const CopyAxes& axes_;
  size_t last_;
  std::array<int64_t, TENON_MAX_RANK> position_;
  int64_t target_ = 0;
  int64_t source_ = 0;
};

// Calls `body(cursor, count)` for runs along the last axis that cover the positions from `begin` up
// to `end`.
template <class Body>
void ForEachRun(const CopyAxes& axes, int64_t begin, int64_t end, const Body& body) {
  for (Cursor cursor(axes, begin); begin < end;) {
    const int64_t count = std::min(cursor.left_in_row(), end - begin);
    body(cursor, count);
    cursor.Advance(count);
    begin += count;
  }
}

}  // namespace tenon::cpu
