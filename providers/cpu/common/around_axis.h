// A tensor seen as three axes: all before some axis, that axis, and all after it.

#pragma once

#include <cstdint>

#include "tenon/types.hpp"

namespace tenon::cpu {

struct AroundAxis {
  // The middle may be several axes, from `begin` up to `end`.
  AroundAxis(Shape shape, size_t begin, size_t end)
      : outer(ElementCount(shape.first(begin))),
        size(ElementCount(shape.subspan(begin, end - begin))),
        inner(ElementCount(shape.subspan(end))) {}
  AroundAxis(Shape shape, size_t axis) : AroundAxis(shape, axis, axis + 1) {}

  // A line runs along the middle, with its elements `inner` apart.
  int64_t lines() const { return outer * inner; }
  int64_t start_of(int64_t line) const { return line / inner * size * inner + line % inner; }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace tenon::cpu
