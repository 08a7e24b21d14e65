// The standard Attention operator. It reads the node, and leaves the arithmetic to
// scaled_dot_product.h.

#include <algorithm>
#include <cmath>

#include "providers/cpu/attention/scaled_dot_product.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Concatenates the past and the new keys (index 1) or values (index 2). The result is written to
// the node's output if that is present.
template <class T>
Heads<T> Present(const KernelContext& context, size_t index) {
  const auto fresh =
      Heads<T>::Of(context.input(index), context.attributes().Int("kv_num_heads", 1));
  const TensorView past = context.input(index + 3);
  const TensorView output = context.output(index);
  if (!past && !output) return fresh;
  const int64_t before = past ? past.shape()[2] : 0;
  Dims shape = fresh.shape;
  shape[2] += before;
  const auto present = output ? Heads<T>::Of(output) : Heads<T>::InScratch(context, shape);
  if (past && past.data() != present.data) Heads<T>::Of(past).CopyTo(context, present);
  fresh.CopyTo(context, present.Part(2, before, fresh.shape[2]));
  return present;
}

// Returns the mask as numbers to add to the scores. A mask with too few columns hides the remaining
// keys, and a mask with one column applies to all keys.
template <class T>
Heads<T> Mask(const KernelContext& context, int64_t keys) {
  const TensorView mask = context.input(3);
  if (!mask || keys == 0) return {};
  Dims shape = mask.rank() > 0 ? Dims(mask.shape()) : Dims{1};
  const int64_t given = shape.back();
  if (mask.type() == kTypeOf<T> && (given == keys || given == 1)) {
    return Heads<T>::Of(mask.As<const T>().data(), shape, FirstAxes(4));
  }
  if (given != 1) shape.back() = keys;
  const int64_t width = shape.back();
  T* terms = context.Scratch<T>(ElementCount(shape));
  for (int64_t row = 0; row < ElementCount(shape) / width; ++row) {
    T* target = terms + row * width;
    if (mask.type() == kBool) {
      std::ranges::transform(mask.As<const bool>().subspan(row * given, given), target,
                             [](bool is_seen) { return is_seen ? 0 : -INFINITY; });
    } else {
      for (int64_t i = 0; i < given; ++i) {
        target[i] = static_cast<T>(LoadNumber(mask, row * given + i));
      }
    }
    std::fill(target + given, target + width, -INFINITY);
  }
  return Heads<T>::Of(terms, shape, FirstAxes(4));
}

template <class T>
void Attend(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const int64_t heads = attributes.Int("q_num_heads", 1);
  Attention<T> attention = {.q = Heads<T>::Of(context.input(0), heads),
                            .k = Present<T>(context, 1),
                            .v = Present<T>(context, 2),
                            .y = Heads<T>::Of(context.output(0), heads)};
  if (attention.q.shape[1] == 0) return;
  const int64_t keys = attention.k.shape[2];
  attention.group = attention.q.shape[1] / attention.k.shape[1];
  attention.scale = attributes.Find("scale") ? attributes.Float("scale")
                                             : 1 / std::sqrt(static_cast<T>(attention.q.shape[3]));
  attention.cap = attributes.Float("softcap");
  attention.mask = Mask<T>(context, keys);
  const int64_t queries = attention.q.shape[2];
  // How many keys a query sees on one side of its own position.
  const auto reach = [&](std::string_view side) {
    const int64_t size = attributes.Int(side);
    return size < 0 ? keys + queries : std::min(size, keys + queries);
  };
  const int64_t left = reach("left_window_size");
  const int64_t right = attributes.Flag("is_causal") ? 0 : reach("right_window_size");
  const TensorView past = context.input(4);
  const std::span<const int64_t> lengths = context.Input<int64_t>(6);
  // The queries are positioned after the past keys. If the lengths of a preallocated cache are
  // given instead, the queries are the last of its filled positions.
  attention.visible = [=](int64_t batch, int64_t query) {
    const int64_t filled = lengths.empty() ? keys : std::clamp<int64_t>(lengths[batch], 0, keys);
    const int64_t offset = past ? past.shape()[2] : lengths.empty() ? 0 : filled - queries;
    return KeyRange{offset + query - left, std::min(offset + query + right + 1, filled)};
  };
  attention.masked_to_zero = true;
  attention.lengths = lengths;
  if (context.output(3)) {
    const int64_t stage = attributes.Int("qk_matmul_output_mode");
    Require(stage >= 0 && stage <= 3, "qk_matmul_output_mode is ", stage, ", not from 0 to 3");
    attention.scores = Heads<T>::Of(context.output(3));
    attention.stage = static_cast<Attention<T>::Stage>(stage);
  }
  attention.Run(context);
}

}  // namespace

void CheckAttention(PrepareContext& context) {
  const ElementType type = context.input(2).type();
  if (type != context.input(0).type()) Fail(TENON_UNSUPPORTED, "no kernel for values of ", type);
}

Kernel MakeAttention(PrepareContext& context) {
  constexpr uint32_t kPastKeys = 1U << 4;
  constexpr uint32_t kPastValues = 1U << 5;
  Kernel kernel = KernelByType<kOnnxAttentionTypes>(context, []<class T> { return Attend<T>; });
  kernel.spare_inputs = kPastKeys | kPastValues | InputsWithFourAxes(context, {1, 2});
  kernel.extends = {0, kPastKeys, kPastValues};
  return kernel;
}

}  // namespace tenon::cpu
