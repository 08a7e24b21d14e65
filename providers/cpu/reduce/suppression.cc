// NonMaxSuppression.

#include <algorithm>
#include <cmath>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

struct Box {
  Box(const float* numbers, bool is_centred) {
    for (const int axis : {0, 1}) {
      const float a = is_centred ? numbers[axis] - numbers[axis + 2] / 2 : numbers[axis];
      const float b = is_centred ? numbers[axis] + numbers[axis + 2] / 2 : numbers[axis + 2];
      low[axis] = std::min(a, b);
      high[axis] = std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  bool Overlaps(const Box& other, float threshold) const {
    float shared = 1;
    for (const int axis : {0, 1}) {
      shared *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    }
    return shared > 0 && shared / (area() + other.area() - shared) > threshold;
  }

  float low[2];
  float high[2];
};

std::vector<int64_t> Suppress(const KernelContext& context, const float* boxes,
                              std::span<const float> scores) {
  const int64_t most = context.input(2) ? context.Input<int64_t>(2)[0] : 0;
  const float overlap = context.input(3) ? context.Input<float>(3)[0] : 0;
  const bool is_centred = context.attributes().Flag("center_point_box");
  const std::span<const float> least = context.Input<float>(4);
  // Holds (score, -index), so that the first of several equal scores is on top.
  std::vector<std::pair<float, int64_t>> heap;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (least.empty() ? !std::isnan(scores[i]) : scores[i] > least[0]) {
      heap.emplace_back(scores[i], -i);
    }
  }
  std::ranges::make_heap(heap);
  std::vector<int64_t> chosen;
  std::vector<Box> kept;
  for (; !heap.empty() && std::ssize(chosen) < most; heap.pop_back()) {
    std::ranges::pop_heap(heap);
    const int64_t index = -heap.back().second;
    const Box box(boxes + 4 * index, is_centred);
    if (std::ranges::any_of(kept, [&](const Box& other) { return box.Overlaps(other, overlap); })) {
      continue;
    }
    kept.push_back(box);
    chosen.push_back(index);
  }
  return chosen;
}

void NonMaxSuppression(const KernelContext& context) {
  const Shape shape = context.input(1).shape();
  const int64_t boxes = shape[2];
  std::vector<std::vector<int64_t>> chosen(boxes > 0 ? shape[0] * shape[1] : 0);
  ParallelItems(context, std::ssize(chosen), 4 * boxes, [&](int64_t i) {
    chosen[i] = Suppress(context, context.Input<float>(0).data() + i / shape[1] * 4 * boxes,
                         context.Input<float>(1).subspan(i * boxes, boxes));
  });
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < std::ssize(chosen); ++i) {
    for (const int64_t box : chosen[i]) rows.insert(rows.end(), {i / shape[1], i % shape[1], box});
  }
  context.ShapeOutput(0, kInt64, Dims{std::ssize(rows) / 3, 3});
  std::ranges::copy(rows, context.Output<int64_t>(0).begin());
}

}  // namespace

Kernel MakeNonMaxSuppression(PrepareContext& /*context*/) { return {NonMaxSuppression}; }

}  // namespace tenon::cpu
