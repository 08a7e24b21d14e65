// NonMaxSuppression.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/ranking.h"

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

  float low[2];
  float high[2];
};

// Boxes that have been chosen, with an array for each field. The unused ones are empty, and so
// overlap nothing.
struct ChosenBoxes {
  static constexpr int kCount = 32;

  void Set(size_t i, const Box& box) {
    for (const int axis : {0, 1}) {
      low[axis][i] = box.low[axis];
      high[axis][i] = box.high[axis];
    }
    areas[i] = box.area();
  }

  float low[2][kCount];
  float high[2][kCount];
  float areas[kCount];
};

bool OverlapsAny(Box box, float area, std::span<const ChosenBoxes> chosen, float threshold) {
  for (const ChosenBoxes& others : chosen) {
    int overlaps = 0;
    for (int i = 0; i < ChosenBoxes::kCount; ++i) {
      const auto side = [&](int axis) {
        const float high =
            others.high[axis][i] < box.high[axis] ? others.high[axis][i] : box.high[axis];
        const float low = box.low[axis] < others.low[axis][i] ? others.low[axis][i] : box.low[axis];
        return high - low < 0 ? 0 : high - low;
      };
      const float shared = side(0) * side(1);
      overlaps |= (shared > 0) & (shared / (area + others.areas[i] - shared) > threshold);
    }
    if (overlaps != 0) return true;
  }
  return false;
}

// Chooses the boxes of one class after another, and keeps its memory in between.
class Suppressor {
 public:
  Suppressor(const KernelContext& context, int64_t boxes)
      : most_(context.input(2) ? context.Input<int64_t>(2)[0] : 0),
        overlap_(context.input(3) ? context.Input<float>(3)[0] : 0),
        least_(context.Input<float>(4)),
        is_centred_(context.attributes().Flag("center_point_box")),
        overlaps_any_(Vectorized<OverlapsAny>(IsaOf(context))),
        candidates_(boxes),
        batch_(boxes),
        spare_(boxes),
        keys_(boxes) {}

  std::vector<int64_t> Choose(const float* boxes, std::span<const float> scores) {
    std::span<Ranked> left = Candidates(scores);
    std::vector<int64_t> indices;
    chosen_.clear();
    // Few of the candidates are usually looked at, so they are sorted in growing batches.
    for (int64_t size = 4 * std::min<int64_t>(most_, std::ssize(left)); size > 0 && !left.empty();
         size *= 4) {
      for (const Ranked& candidate : TakeBest(left, size)) {
        const Box box(boxes + 4 * candidate.index, is_centred_);
        if (overlaps_any_(box, box.area(), chosen_, overlap_)) continue;
        if (indices.size() % ChosenBoxes::kCount == 0) chosen_.emplace_back();
        chosen_.back().Set(indices.size() % ChosenBoxes::kCount, box);
        indices.push_back(candidate.index);
        if (std::ssize(indices) == most_) return indices;
      }
    }
    return indices;
  }

 private:
  std::span<Ranked> Candidates(std::span<const float> scores) {
    const bool takes_any = least_.empty();
    const float least = takes_any ? 0 : least_[0];
    Ranked* candidates = candidates_.data();
    size_t count = 0;
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      candidates[count].index = i;
      count += takes_any ? !std::isnan(scores[i]) : scores[i] > least;
    }
    for (Ranked& each : std::span(candidates, count)) each.key = ~SortKey(scores[each.index]);
    return {candidates, count};
  }

  // Removes at least the `size` best candidates from `left`, and returns them in order.
  std::span<const Ranked> TakeBest(std::span<Ranked>& left, int64_t size) {
    uint64_t bound = UINT64_MAX;
    if (2 * size < std::ssize(left)) {
      std::ranges::transform(left, keys_.begin(), &Ranked::key);
      bound = NthKey(std::span(keys_).first(left.size()), size - 1);
    }
    Ranked* batch = batch_.data();
    size_t taken = 0;
    size_t kept = 0;
    for (const Ranked each : left) {
      batch[taken] = left[kept] = each;
      taken += each.key <= bound;
      kept += each.key > bound;
    }
    left = left.first(kept);
    return SortByKey({batch, taken}, std::span(spare_).first(taken));
  }

  int64_t most_;
  float overlap_;
  std::span<const float> least_;
  bool is_centred_;
  decltype(&OverlapsAny) overlaps_any_;
  std::vector<Ranked> candidates_;
  std::vector<Ranked> batch_;
  std::vector<Ranked> spare_;
  std::vector<uint64_t> keys_;
  std::vector<ChosenBoxes> chosen_;
};

void NonMaxSuppression(const KernelContext& context) {
  const Shape shape = context.input(1).shape();
  const int64_t boxes = shape[2];
  std::vector<std::vector<int64_t>> chosen(boxes > 0 ? shape[0] * shape[1] : 0);
  ParallelRanges(context, std::ssize(chosen), 4 * boxes, [&](int64_t begin, int64_t end) {
    Suppressor suppressor(context, boxes);
    for (int64_t i = begin; i < end; ++i) {
      chosen[i] = suppressor.Choose(context.Input<float>(0).data() + i / shape[1] * 4 * boxes,
                                    context.Input<float>(1).subspan(i * boxes, boxes));
    }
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
