// tenon.FusedAttention. Each task packs one head's keys and values, then takes its queries in
// blocks whose scores stay in the cache. Operands are read through strides, so nothing is
// transposed.

#include <algorithm>
#include <numeric>
#include <optional>

#include "providers/cpu/compute/gemm.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/softmax.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kBlockRows = 8 * kTileRows;

// A tensor as [batch, head, row, column], with stride 0 on the axes that broadcast.
struct Heads {
  Heads(TensorView tensor, Shape order) : data(tensor.As<float>().data()) {
    Dims full = Dims::Filled(4 - tensor.rank(), 1);
    full.append(tensor.shape());
    shape = Permute(full, order);
    strides = Permute(BroadcastStrides(full, 4), order);
  }

  float* at(int64_t batch, int64_t head, int64_t row = 0) const {
    return data + batch * strides[0] + head * strides[1] + row * strides[2];
  }
  Matrix matrix(int64_t batch, int64_t head, int64_t rows, int64_t columns) const {
    return {at(batch, head), rows, columns, strides[2], strides[3]};
  }

  float* data;
  Dims shape;
  Dims strides;
};

class Attention {
 public:
  explicit Attention(const KernelContext& context)
      : context_(context),
        isa_(IsaOf(context)),
        scale_(context.attributes().Float("scale", 1)),
        q_(context.input(0), Order("q_perm")),
        k_(context.input(1), Order("k_perm")),
        v_(context.input(2), Order("v_perm")),
        y_(context.output(0), Inverse(Order("y_perm"))),
        keys_(v_.shape[2]) {
    Require(Order("q_perm").back() == 3 && Order("y_perm").back() == 3,
            "q_perm and y_perm must keep the last axis");
    if (context.input(3)) mask_.emplace(context.input(3), FirstAxes(4));
  }

  void Run() const {
    const int64_t heads = y_.shape[0] * y_.shape[1];
    const int64_t queries = y_.shape[2];
    // Few heads are split by their queries too, although each part then packs the keys again.
    const int64_t threads = context_.threads();
    const int64_t parts = heads >= 4 * threads ? 1
                                               : std::min(threads / std::gcd(heads, threads),
                                                          CeilDiv(queries, kBlockRows));
    const int64_t worker_size = KeysSize() + ValuesSize() + (kBlockRows + 1) * ScoreStride();
    auto* scratch = context_.Scratch<float>(threads * worker_size);
    context_.ParallelFor(heads * parts, [&](int64_t task, int worker) {
      const int64_t head = task / parts;
      const int64_t part = task % parts;
      RunHead(head / y_.shape[1], head % y_.shape[1], queries * part / parts,
              queries * (part + 1) / parts, scratch + worker * worker_size);
    });
  }

 private:
  Dims Order(std::string_view attribute) const {
    return ResolvePermutation(context_.attributes().Ints(attribute), 4);
  }

  static Dims Inverse(Shape order) {
    Dims inverse = order;
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
    return inverse;
  }

  int64_t KeysSize() const { return PackedSize(isa_, q_.shape[3], keys_); }
  int64_t ValuesSize() const { return PackedSize(isa_, keys_, v_.shape[3]); }
  int64_t ScoreStride() const { return PanelLayoutOf(isa_).padded(keys_); }

  void RunHead(int64_t batch, int64_t head, int64_t begin, int64_t end, float* scratch) const {
    float* keys = scratch;
    float* values = keys + KeysSize();
    float* scores = values + ValuesSize();
    const int64_t stride = ScoreStride();
    Pack(isa_, k_.matrix(batch, head, q_.shape[3], keys_), keys);
    Pack(isa_, v_.matrix(batch, head, keys_, v_.shape[3]), values);
    for (int64_t first = begin; first < end; first += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, end - first);
      Multiply(isa_, {.rows = rows,
                      .columns = keys_,
                      .depth = q_.shape[3],
                      .a = q_.at(batch, head, first),
                      .a_stride = q_.strides[2],
                      .b = keys,
                      .c = scores,
                      .c_stride = stride});
      for (int64_t i = 0; i < rows; ++i) {
        const float* mask = MaskRow(batch, head, first + i, scores + kBlockRows * stride);
        SoftmaxRow(isa_, scores + i * stride, scores + i * stride, keys_, scale_, mask);
      }
      Multiply(isa_, {.rows = rows,
                      .columns = v_.shape[3],
                      .depth = keys_,
                      .a = scores,
                      .a_stride = stride,
                      .b = values,
                      .c = y_.at(batch, head, first),
                      .c_stride = y_.strides[2]});
    }
  }

  const float* MaskRow(int64_t batch, int64_t head, int64_t row, float* spare) const {
    if (!mask_) return nullptr;
    const float* mask = mask_->at(batch, head, row);
    if (mask_->shape[3] == keys_) return mask;
    std::fill_n(spare, keys_, *mask);
    return spare;
  }

  const KernelContext& context_;
  Isa isa_;
  float scale_;
  Heads q_;
  Heads k_;
  Heads v_;
  Heads y_;
  int64_t keys_;
  std::optional<Heads> mask_;
};

}  // namespace

Kernel MakeFusedAttention(PrepareContext& /*context*/) {
  return {[](KernelContext& context) { Attention(context).Run(); }};
}

}  // namespace tenon::cpu
