// The products that a MatMul of two stacks of matrices comes to.

#pragma once

#include <cstdint>

#include "providers/cpu/common/strided.h"

namespace tenon::cpu {

class Stacks {
 public:
  // With one matrix on the right, all on the left are the rows of one product.
  Stacks(Shape a, Shape b)
      : rows(ElementCount(a.first(a.size() - 1))),
        depth(a.back()),
        columns(b.size() > 1 ? b.back() : 1) {
    if (ElementCount(BatchAxes(b)) == 1) return;
    rows = a.size() > 1 ? a[a.size() - 2] : 1;
    batch_ = Broadcast(BatchAxes(a), BatchAxes(b));
    a_strides_ = BroadcastStrides(BatchAxes(a), batch_.size());
    b_strides_ = BroadcastStrides(BatchAxes(b), batch_.size());
  }

  int64_t count() const { return ElementCount(batch_); }
  // Which matrices a product takes.
  int64_t left(int64_t product) const { return OffsetOf(product, batch_, a_strides_); }
  int64_t right(int64_t product) const { return OffsetOf(product, batch_, b_strides_); }

  int64_t rows;
  int64_t depth;
  int64_t columns;

 private:
  Dims batch_;
  Dims a_strides_;
  Dims b_strides_;
};

}  // namespace tenon::cpu
