// Splits a batched MatMul into single products, broadcasting the batch axes.
//
// For example, [2, 1, M, K] times [3, K, N] is six products, and product 4 multiplies the matrices
// left(4) = 1 and right(4) = 1.

#pragma once

#include <cstdint>

#include "providers/cpu/common/strided.h"

namespace tenon::cpu {

class Stacks {
 public:
  // If B is a single matrix, all matrices of A are treated as the rows of one product.
  Stacks(Shape a, Shape b)
      : rows(ElementCount(a.first(a.size() - 1))),
        depth(a.back()),
        columns(b.size() > 1 ? b.back() : 1) {
    if (ElementCount(BatchAxes(b)) == 1) return;
    rows = a.size() > 1 ? a[a.size() - 2] : 1;
    batch_ = Broadcast(BatchAxes(a), BatchAxes(b));
    count_ = ElementCount(batch_);
    if (ElementCount(BatchAxes(a)) != count_) {
      a_strides_ = BroadcastStrides(BatchAxes(a), batch_.size());
    }
    if (ElementCount(BatchAxes(b)) != count_) {
      b_strides_ = BroadcastStrides(BatchAxes(b), batch_.size());
    }
  }

  int64_t count() const { return count_; }
  // Whether some matrix of B serves several products.
  bool shares_right() const { return !b_strides_.empty(); }
  // These return the index of the matrix of A, or of B, that a product takes.
  int64_t left(int64_t product) const { return IndexOf(product, a_strides_); }
  int64_t right(int64_t product) const { return IndexOf(product, b_strides_); }

  int64_t rows;
  int64_t depth;
  int64_t columns;

 private:
  int64_t IndexOf(int64_t product, Shape strides) const {
    return strides.empty() ? product : OffsetOf(product, batch_, strides);
  }

  int64_t count_ = 1;
  Dims batch_;
  Dims a_strides_;  // Each of these is empty if the operand does not broadcast.
  Dims b_strides_;
};

}  // namespace tenon::cpu
