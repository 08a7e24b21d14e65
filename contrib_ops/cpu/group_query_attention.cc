// com.microsoft.GroupQueryAttention: appends to the cache, with rotary embedding, and attends
// causally.

#include <algorithm>
#include <cmath>

#include "providers/cpu/compute/attention.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/compute/rotary.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

using Floats = Heads<float>;

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const KernelContext& context)
      : context_(context),
        attributes_(context.attributes()),
        heads_(attributes_.Int("num_heads")),
        key_heads_(attributes_.Int("kv_num_heads")),
        length_(context.input(0).shape()[1]),
        total_(context.Input<int32_t>(6)[0]),
        last_(context.Input<int32_t>(5)),
        buffer_(context.input(3) ? context.input(3).shape()[2] : 0) {
    for (int64_t batch = 0; batch < std::ssize(last_); ++batch) {
      Require(last_[batch] >= 0 && last_[batch] < std::max(total_, buffer_) && Past(batch) >= 0 &&
                  Past(batch) <= buffer_,
              "seqlens_k of ", last_[batch], " does not fit ", length_, " new tokens, a cache of ",
              buffer_, " and a total of ", total_);
    }
  }

  void Run() const {
    Attention<float> attention = {.q = Rotated(Fresh(0)),
                                  .k = Present(1, Rotated(Fresh(1))),
                                  .v = Present(2, Fresh(2)),
                                  .y = Floats::Of(context_.output(0), heads_),
                                  .group = heads_ / key_heads_};
    const float scale = attributes_.Float("scale", 0);
    attention.scale = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(attention.q.shape[3]));
    attention.cap = attributes_.Float("softcap", 0);
    const int64_t window = attributes_.Int("local_window_size", -1);
    attention.visible = [&](int64_t batch, int64_t query) {
      const int64_t end = Past(batch) + query + 1;
      return KeyRange{window >= 0 ? end - window : 0,
                      std::min<int64_t>(end, last_[batch] + int64_t{1})};
    };
    if (const TensorView bias = context_.input(10)) {
      const Shape shape = bias.shape();
      Require(SameShape(Broadcast(shape.first(3), Shape(attention.y.shape).first(3)),
                        Shape(attention.y.shape).first(3)) &&
                  (last_.empty() || shape[3] > std::ranges::max(last_)),
              "a bias of shape ", shape, " does not fit the scores");
      attention.mask = Floats::Of(bias);
      attention.mask.shape[3] = attention.k.shape[2];  // No query sees the keys past its end.
    }
    attention.sinks = context_.Input<float>(11).data();
    if (attention.sinks == nullptr && attributes_.Int("smooth_softmax", 0) == 1) {
      attention.sinks = std::fill_n(context_.Scratch<float>(heads_), heads_, 0.0F) - heads_;
    }
    attention.Run(context_);
  }

 private:
  // A first prompt may be padded at its end, and has no past.
  int64_t Past(int64_t batch) const {
    return length_ == total_ ? 0 : last_[batch] + int64_t{1} - length_;
  }

  // The new queries, keys or values, which may all be in the first input.
  Floats Fresh(size_t index) const {
    const int64_t heads = index == 0 ? heads_ : key_heads_;
    if (context_.input(1)) return Floats::Of(context_.input(index), heads);
    const int64_t first = index == 0 ? 0 : index == 1 ? heads_ : heads_ + key_heads_;
    return Floats::Of(context_.input(0), heads_ + 2 * key_heads_).Part(1, first, heads);
  }

  Floats Rotated(const Floats& x) const {
    if (!attributes_.Flag("do_rotary")) return x;
    Require(static_cast<bool>(context_.input(7)), "do_rotary needs cosines and sines");
    const Shape table = context_.input(7).shape();
    const Rotation rotation = {table[1], attributes_.Flag("rotary_interleaved")};
    const std::span<const int64_t> positions = context_.Input<int64_t>(9);
    const int64_t tokens = x.shape[0] * length_;
    Require(2 * rotation.pairs <= x.shape[3] &&
                (positions.size() <= 1 || std::ssize(positions) == tokens),
            "the tables or the positions do not fit heads of shape ", x.shape);
    const auto y =
        Floats::Of(context_.Scratch<float>(ElementCount(x.shape)), x.shape, FirstAxes(4));
    ParallelItems(context_, tokens, x.shape[1] * x.shape[3], [&](int64_t token) {
      const int64_t batch = token / length_;
      const int64_t t = token % length_;
      const int64_t row = positions.empty()       ? Past(batch) + t
                          : positions.size() == 1 ? positions[0] + t
                                                  : positions[token];
      Require(row >= 0 && row < table[0], "the position ", row, " is outside the tables of ",
              table[0]);
      for (int64_t head = 0; head < x.shape[1]; ++head) {
        rotation.Apply(context_.Input<float>(7).data() + row * rotation.pairs,
                       context_.Input<float>(8).data() + row * rotation.pairs, x.at(batch, head, t),
                       y.at(batch, head, t), x.shape[3]);
      }
    });
    return y;
  }

  Floats Present(size_t index, const Floats& fresh) const {
    Dims shape = fresh.shape;
    shape[2] = std::max(total_, buffer_);
    const int64_t size = shape[3];
    float* data = context_.output(index) ? context_.Output<float>(index).data()
                                         : context_.Scratch<float>(ElementCount(shape));
    const float* past = context_.Input<float>(index + 2).data();
    ParallelItems(context_, shape[0] * key_heads_, (data == past ? length_ : shape[2]) * size,
                  [&](int64_t item) {
                    const int64_t batch = item / key_heads_;
                    float* first = data + item * shape[2] * size;
                    float* next = first + Past(batch) * size;
                    if (data != past) {
                      std::copy_n(past + item * buffer_ * size, next - first, first);
                    }
                    for (int64_t t = 0; t < length_; ++t) {
                      next = std::copy_n(fresh.at(batch, item % key_heads_, t), size, next);
                    }
                    if (data != past) std::fill(next, first + shape[2] * size, 0.0F);
                  });
    return Floats::Of(data, shape, FirstAxes(4));
  }

  const KernelContext& context_;
  Attributes attributes_;
  int64_t heads_;
  int64_t key_heads_;
  int64_t length_;
  int64_t total_;
  std::span<const int32_t> last_;  // Each sequence's last position.
  int64_t buffer_;                 // The length of the past cache.
};

}  // namespace

void CheckGroupQueryAttention(PrepareContext& context) {
  for (size_t i = 12; i < context.input_count(); ++i) {
    if (context.input(i)) Fail(TENON_UNSUPPORTED, "input ", i, " is not implemented");
  }
  if (context.output(3)) Fail(TENON_UNSUPPORTED, "the output of scores is not implemented");
}

Kernel MakeGroupQueryAttention(PrepareContext& /*context*/) {
  return {.run = [](KernelContext& context) { GroupQueryAttention(context).Run(); },
          .in_place = {0, 1U << 3, 1U << 4}};
}

}  // namespace tenon::cpu
