#include "core/executor/hosted/pieces.h"

#include <cstring>
#include <vector>

#include "core/schema/hosted.h"
#include "tenon/geometry.hpp"

namespace tenon::core {
namespace {

// Copies `count` positions along an axis between tensors that differ only in that axis.
void CopyAlong(size_t axis, int64_t count, const Tensor& source, int64_t from, const Tensor& target,
               int64_t to) {
  const size_t bits = ElementCount(source.shape().subspan(axis + 1)) * Bits(source.type());
  if (bits % 8 != 0) Fail(TENON_UNSUPPORTED, "cannot cut ", source.type(), " inside a byte");
  if (bits == 0 || count == 0) return;
  const auto address = [&](const Tensor& tensor, int64_t outer, int64_t position) {
    return static_cast<char*>(tensor.data()) +
           (outer * tensor.shape()[axis] + position) * (bits / 8);
  };
  for (int64_t outer = ElementCount(source.shape().first(axis)); outer-- > 0;) {
    std::memcpy(address(target, outer, to), address(source, outer, from), count * (bits / 8));
  }
}

}  // namespace

Tensor Piece(const Tensor& whole, size_t axis, int64_t first, int64_t count) {
  Dims shape = whole.shape();
  shape[axis] = count;
  Tensor piece = Tensor::Allocate(whole.type(), shape);
  CopyAlong(axis, count, whole, first, piece, 0);
  if (!piece.is_flat()) piece.CopyToHeap();
  return piece;
}

Tensor Plane(const Tensor& whole, size_t axis, int64_t position) {
  Tensor plane = Piece(whole, axis, position, 1);
  plane.SetShape(WithoutAxis(whole.shape(), axis));
  return plane;
}

Tensor Join(std::span<const Tensor> pieces, int64_t axis) {
  const Shape first = pieces[0].shape();
  const size_t along = ResolveAxis(axis, first.size());
  Dims shape = first;
  shape[along] = 0;
  for (const Tensor& piece : pieces) {
    Require(piece.rank() == first.size() &&
                SameShape(WithoutAxis(piece.shape(), along), WithoutAxis(first, along)),
            "cannot join ", first, " and ", piece.shape(), " along axis ", along);
    shape[along] += piece.shape()[along];
  }
  Tensor whole = Tensor::Allocate(pieces[0].type(), shape);
  int64_t position = 0;
  for (const Tensor& piece : pieces) {
    CopyAlong(along, piece.shape()[along], piece, 0, whole, position);
    position += piece.shape()[along];
  }
  if (!whole.is_flat()) whole.CopyToHeap();
  return whole;
}

Tensor Stack(std::span<const Tensor> pieces, int64_t axis) {
  const Shape first = pieces[0].shape();
  const Dims shape = WithAxis(first, ResolveAxis(axis, first.size() + 1), 1);
  std::vector<Tensor> raised(pieces.begin(), pieces.end());
  for (Tensor& piece : raised) {
    Require(SameShape(piece.shape(), first), "cannot stack ", first, " and ", piece.shape());
    piece.SetShape(shape);
  }
  return Join(raised, axis);
}

}  // namespace tenon::core
