// GatherBlockQuantized, which dequantizes only the rows that it gathers.

#include <algorithm>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// A block-quantized tensor, whose elements are dequantized as they are read.
class Table {
 public:
  explicit Table(const KernelContext& context)
      : data_(context.input(0)),
        scales_(context.input(2)),
        zeros_(context.input(3)),
        type_(data_.type()),
        shape_(data_.shape()) {
    const Attributes attributes = context.attributes();
    if (type_ == kUint8) {
      // Several elements packed into a uint8 have the same layout as uint4 or uint2.
      const int64_t bits = attributes.Int("bits");
      type_ = bits == 8 ? kUint8 : bits == 4 ? kUint4 : kUint2;
      Require(bits == static_cast<int64_t>(Bits(type_)), "bits is 2, 4 or 8, not ", bits);
      shape_.back() *= 8 / bits;
      default_zero_ = 1 << (bits - 1);
    }
    axis_ = ResolveAxis(attributes.Int("quantize_axis"), shape_.size());
    block_ = attributes.Int("block_size");
    if (block_ == 0) block_ = shape_[axis_];
    scale_strides_ = BroadcastStrides(scales_.shape(), shape_.size());
    // Each row of packed zero points starts at a whole byte.
    Dims zeros = zeros_ ? zeros_.shape() : scales_.shape();
    zeros.back() *= static_cast<int64_t>(Bits(data_.type()) / Bits(type_));
    zero_strides_ = Strides(zeros);
  }

  Shape shape() const { return shape_; }

  // Dequantizes `count` elements from index `first` on, and writes them to `output` from index
  // `target` on.
  void Read(int64_t first, int64_t count, TensorView output, int64_t target) const {
    for (int64_t next = first; next < first + count;) {
      int64_t scale_index = 0;
      int64_t zero_index = 0;
      for (int64_t rest = next, axis = std::ssize(shape_); axis-- > 0; rest /= shape_[axis]) {
        const int64_t position =
            rest % shape_[axis] / (static_cast<size_t>(axis) == axis_ ? block_ : 1);
        scale_index += position * scale_strides_[axis];
        zero_index += position * zero_strides_[axis];
      }
      const double scale = LoadNumber(scales_, scale_index);
      const double zero = zeros_ ? LoadNumber(type_, zeros_.data(), zero_index) : default_zero_;
      // If blocks run along the last axis, the rest of this block has the same scale.
      const int64_t column = next % shape_.back();
      const int64_t run = axis_ + 1 == shape_.size()
                              ? std::min(block_ - column % block_, shape_.back() - column)
                              : 1;
      for (const int64_t end = std::min(next + run, first + count); next < end; ++next) {
        StoreNumber(output.type(), output.data(), target + next - first,
                    (LoadNumber(type_, data_.data(), next) - zero) * scale);
      }
    }
  }

 private:
  TensorView data_;
  TensorView scales_;
  TensorView zeros_;
  ElementType type_;
  Dims shape_;
  double default_zero_ = 0;
  size_t axis_;
  int64_t block_;
  Dims scale_strides_;
  Dims zero_strides_;
};

// Unlike in the standard Gather, an index that is out of range gives zeros.
void Gather(const KernelContext& context) {
  const Table table(context);
  const TensorView output = context.output(0);
  const int64_t axis = context.attributes().Int("gather_axis");
  const AroundAxis around(table.shape(), ResolveAxis(axis, table.shape().size()));
  const int64_t count = context.input(1).count();
  ParallelItems(context, around.outer * count, 32 * around.inner, [&](int64_t row) {
    const double given = LoadNumber(context.input(1), row % count);
    const auto size = static_cast<double>(around.size);
    if (given < -size || given >= size) {
      for (int64_t i = 0; i < around.inner; ++i) {
        StoreNumber(output.type(), output.data(), row * around.inner + i, 0);
      }
      return;
    }
    const auto index = static_cast<int64_t>(given < 0 ? given + size : given);
    table.Read((row / count * around.size + index) * around.inner, around.inner, output,
               row * around.inner);
  });
}

}  // namespace

Kernel MakeGatherBlockQuantized(PrepareContext& /*context*/) { return {Gather}; }

}  // namespace tenon::cpu
