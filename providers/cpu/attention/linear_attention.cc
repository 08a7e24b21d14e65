// LinearAttention. Each head keeps a state matrix, to which every token adds the outer product of
// its key and its value.

#include <algorithm>
#include <cmath>
#include <vector>

#include "providers/cpu/attention/heads.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/row_products.h"

namespace tenon::cpu {
namespace {

void LinearAttention(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const int64_t query_heads = attributes.Int("q_num_heads");
  const int64_t key_heads = attributes.Int("kv_num_heads");
  // The number of heads that have a state.
  const int64_t heads = std::max(key_heads, attributes.Int("v_num_heads"));
  const int64_t output_heads = std::max(query_heads, heads);
  const auto q = Heads<float>::Of(context.input(0), query_heads);
  const auto k = Heads<float>::Of(context.input(1), key_heads);
  const auto v = Heads<float>::Of(context.input(2), heads);
  const auto y = Heads<float>::Of(context.output(0), output_heads);
  const auto states = Heads<float>::Of(context.output(1));
  float* trajectory = context.Output<float>(2).data();
  const auto decay = context.input(4) ? Heads<float>::Of(context.input(4), heads) : Heads<float>();
  const TensorView given_rates = context.input(5);
  const auto rates =
      given_rates ? Heads<float>::Of(given_rates, given_rates.shape()[2]) : Heads<float>();
  const int64_t rows = k.shape[3];
  const int64_t columns = v.shape[3];
  const float given_scale = attributes.Float("scale");
  const float scale = given_scale != 0 ? given_scale : 1 / std::sqrt(static_cast<float>(rows));

  std::ranges::fill(context.Output<float>(1), 0.0F);
  std::ranges::copy(context.Input<float>(3), states.data);
  ParallelItems(context, q.shape[0] * heads, q.shape[2] * rows * columns, [&](int64_t item) {
    const int64_t batch = item / heads;
    const int64_t head = item % heads;
    float* state = states.at(batch, head);
    std::vector<float> update(columns);
    for (int64_t t = 0; t < q.shape[2]; ++t) {
      const float* key = k.at(batch, head * key_heads / heads, t);
      const float* value = v.at(batch, head, t);
      for (int64_t i = 0; decay.data != nullptr && i < rows; ++i) {
        const float kept = std::exp(decay.at(batch, head, t)[i * decay.strides[3]]);
        for (float& element : std::span(state + i * columns, columns)) element *= kept;
      }
      if (rates.data != nullptr) {
        // The delta rule adds only the difference between the value and what the state already
        // returns for this key.
        SumRows(IsaOf(context), {key, rows, 1, rows}, {state, columns, rows, columns},
                update.data());
        const float rate = *rates.at(batch, head, t);
        for (int64_t j = 0; j < columns; ++j) update[j] = rate * (value[j] - update[j]);
        value = update.data();
      }
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) state[i * columns + j] += key[i] * value[j];
      }
      if (trajectory != nullptr) {
        std::copy_n(state, rows * columns,
                    trajectory + ((batch * q.shape[2] + t) * heads + head) * rows * columns);
      }
      const int64_t readers = output_heads / heads;
      for (int64_t own = head * readers; own < (head + 1) * readers; ++own) {
        SumRows(IsaOf(context), {q.at(batch, own * query_heads / output_heads, t), rows, 1, rows},
                {state, columns, rows, columns}, y.at(batch, own, t));
        for (float& element : std::span(y.at(batch, own, t), columns)) element *= scale;
      }
    }
  });
}

}  // namespace

Kernel MakeLinearAttention(PrepareContext& context) {
  context.attributes().Choose("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const std::string_view rule = context.attributes().String("update_rule");
  Require(rule.starts_with("gated") == static_cast<bool>(context.input(4)) &&
              rule.ends_with("delta") == static_cast<bool>(context.input(5)),
          "decay and beta do not fit the rule \"", rule, "\"");
  return {LinearAttention};
}

}  // namespace tenon::cpu
