// TreeEnsemble, TreeEnsembleRegressor and TreeEnsembleClassifier.

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "providers/cpu/classical/forest.h"
#include "providers/cpu/classical/predictions.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

// The values are those of TreeEnsemble's attribute aggregate_function.
enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

Aggregate AggregateOf(const NodeView& node) {
  const Attributes attributes = node.attributes();
  if (node.op() != "TreeEnsemble") {
    constexpr Aggregate kNamed[] = {Aggregate::kSum, Aggregate::kAverage, Aggregate::kMin,
                                    Aggregate::kMax};
    return kNamed[attributes.Choose("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  }
  const int64_t number = attributes.Int("aggregate_function");
  Require(number >= 0 && number <= 3, "unknown aggregate_function ", number);
  return static_cast<Aggregate>(number);
}

class Ensemble {
 public:
  Ensemble(const NodeView& node, int64_t targets)
      : forest_(node, targets), aggregate_(AggregateOf(node)) {
    const TensorView base = FirstList(node.attributes(), {"base_values", "base_values_as_tensor"});
    for (int64_t i = 0; base && i < std::min(base.count(), targets); ++i) {
      base_.push_back(LoadNumber(base, i));
    }
    is_plain_ = std::ranges::all_of(forest_.nodes, [](const Forest::Node& each) {
      return each.test == Forest::kAtMost && !each.holds_for_nan;
    });
    if (node.op() == "TreeEnsembleClassifier" && targets == 2) {
      DetectSingleScore(node.attributes());
    }
    for (std::vector<Forest::Vote>& votes : forest_.votes) {
      if (aggregate_ <= Aggregate::kSum) {
        std::erase_if(votes, [](const Forest::Vote& vote) { return vote.weight == 0; });
      }
    }
  }

  void Run(const KernelContext& context) const {
    Require(context.input(0).shape().back() >= forest_.features, "the trees read ",
            forest_.features, " features, but the input has shape ", context.input(0).shape());
    Predict(context, 16 * std::ssize(forest_.roots),
            [&](const Samples& samples) { Score(samples); });
  }

 private:
  // How many samples descend a tree together. Their loads overlap in time, and no branch
  // instruction depends on a single sample.
  static constexpr int64_t kLockstep = 8;
  using Places = std::array<int32_t, kLockstep>;

  // A binary classifier may score only its second class, as a probability or as a margin around
  // zero. If so, this records how to derive the score of the first class.
  void DetectSingleScore(const Attributes& attributes) {
    const Shape classes = attributes.Ints("class_ids");
    if (classes.empty() || std::ranges::min(classes) != std::ranges::max(classes)) return;
    bool are_positive = true;
    for (std::vector<Forest::Vote>& votes : forest_.votes) {
      for (Forest::Vote& vote : votes) {
        vote.target = 1;
        are_positive = are_positive && vote.weight >= 0;
      }
    }
    if (base_.size() == 1) base_.push_back(base_[0]);
    const PostTransform transform = PostTransformOf(attributes);
    score_sum_ =
        are_positive && (transform == PostTransform::kNone || transform == PostTransform::kProbit)
            ? 1
            : 0;
  }

  bool Holds(int32_t place, double x) const {
    const Forest::Node& node = forest_.nodes[place];
    if (std::isnan(x)) return node.holds_for_nan || node.test == Forest::kNotEqual;
    if (node.test == Forest::kMember) return std::ranges::count(forest_.members[place], x) != 0;
    // For each test, bits 0, 1 and 2 say whether it holds for a feature below, at and above the
    // threshold.
    constexpr uint8_t kOutcomes[] = {0b011, 0b001, 0b110, 0b100, 0b010, 0b101};
    return ((kOutcomes[node.test] >> (int{x >= node.threshold} + int{x > node.threshold})) & 1) !=
           0;
  }

  template <bool kIsPlain>
  Places Descend(int32_t root, const std::array<const double*, kLockstep>& rows,
                 int64_t count) const {
    Places places;
    places.fill(root);
    for (int32_t moved = 1; moved != 0;) {
      moved = 0;
      for (int64_t i = 0; i < count; ++i) {
        const Forest::Node& node = forest_.nodes[places[i]];
        const double x = rows[i][node.feature];
        const int32_t next = node.next[kIsPlain ? x <= node.threshold : Holds(places[i], x)];
        moved |= next ^ std::exchange(places[i], next);
      }
    }
    return places;
  }

  void Count(const std::vector<Forest::Vote>& votes, std::span<double> scores) const {
    for (const auto& [target, weight] : votes) {
      double& score = scores[target];
      score = aggregate_ <= Aggregate::kSum   ? score + weight
              : aggregate_ == Aggregate::kMin ? std::fmin(score, weight)
                                              : std::fmax(score, weight);
    }
  }

  void Score(const Samples& samples) const {
    const bool sums = aggregate_ <= Aggregate::kSum;
    if (!sums) std::fill_n(samples.scores, samples.count * samples.outputs, NAN);
    for (const int32_t root : forest_.roots) {
      for (int64_t first = 0; first < samples.count; first += kLockstep) {
        const int64_t count = std::min(kLockstep, samples.count - first);
        std::array<const double*, kLockstep> rows = {};
        for (int64_t i = 0; i < count; ++i) rows[i] = samples.features_of(first + i).data();
        const Places leaves =
            is_plain_ ? Descend<true>(root, rows, count) : Descend<false>(root, rows, count);
        for (int64_t i = 0; i < count; ++i) {
          Count(forest_.votes[leaves[i]], samples.scores_of(first + i));
        }
      }
    }
    const double share =
        aggregate_ == Aggregate::kAverage ? 1 / static_cast<double>(forest_.roots.size()) : 1;
    for (int64_t i = 0; i < samples.count; ++i) {
      const std::span<double> scores = samples.scores_of(i);
      for (size_t j = 0; j < scores.size(); ++j) {
        scores[j] = (!sums && std::isnan(scores[j]) ? 0 : scores[j] * share) +
                    (j < base_.size() ? base_[j] : 0);
      }
      if (score_sum_) scores[0] = *score_sum_ - scores[1];
    }
  }

  Forest forest_;
  Aggregate aggregate_;
  std::vector<double> base_;
  // Whether every test is x <= threshold, and fails for NaN.
  bool is_plain_;
  // If the first class's score is derived, this is the sum of the two scores: 1 or 0.
  std::optional<double> score_sum_;
};

}  // namespace

Kernel MakeTreeEnsemble(PrepareContext& context) {
  const TensorView labels =
      FirstList(context.attributes(), {"classlabels_strings", "classlabels_int64s"});
  const int64_t targets = labels ? labels.count() : context.attributes().Int("n_targets", 1);
  Require(targets > 0 && targets <= 1 << 24, "n_targets is ", targets, ", not from 1 to 2^24");
  const auto ensemble = std::make_shared<const Ensemble>(context, targets);
  return {[=](KernelContext& run) { ensemble->Run(run); }};
}

}  // namespace tenon::cpu
