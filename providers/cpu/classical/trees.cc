// TreeEnsemble, TreeEnsembleRegressor and TreeEnsembleClassifier.

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "providers/cpu/classical/forest.h"
#include "providers/cpu/classical/predictions.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/numbers.h"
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
      : forest_(node, targets), aggregate_(AggregateOf(node)), predictor_(node) {
    const TensorView base = FirstList(node.attributes(), {"base_values", "base_values_as_tensor"});
    for (int64_t i = 0; base && i < std::min(base.count(), targets); ++i) {
      base_.push_back(LoadNumber(base, i));
    }
    for (const Forest::Node& each : forest_.nodes) {
      has_other_tests_ = has_other_tests_ || each.test != Forest::kAtMost;
      holds_for_nan_ = holds_for_nan_ || each.holds_for_nan;
    }
    if (node.op() == "TreeEnsembleClassifier" && targets == 2) {
      DetectSingleScore(node);
    }
    const bool sums = aggregate_ <= Aggregate::kSum;
    for (const std::vector<Forest::Vote>& own : std::exchange(forest_.votes, {})) {
      std::ranges::copy_if(own, std::back_inserter(votes_),
                           [&](const Forest::Vote& vote) { return vote.weight != 0 || !sums; });
      if (sums && votes_.size() == vote_starts_.back()) votes_.push_back({0, 0});
      vote_starts_.push_back(votes_.size());
    }
    adds_one_vote_ = sums && votes_.size() == forest_.nodes.size();
  }

  void Run(const KernelContext& context) const {
    Require(context.input(0).shape().back() >= forest_.features, "the trees read ",
            forest_.features, " features, but the input has shape ", context.input(0).shape());
    predictor_.Run(context, 16 * std::ssize(forest_.roots), /*room=*/0,
                   [&](const SampleBlock& samples) { Score(samples); });
  }

 private:
  // A walk is one sample's way down one tree. This many go in lockstep, so that their loads overlap
  // in time, and no branch instruction depends on a single one.
  static constexpr int kLockstep = 16;
  struct Walks {
    std::array<uint32_t, kLockstep> places;
    std::array<const double*, kLockstep> features;
    std::array<double*, kLockstep> scores;
  };

  // What the tests of a block have to allow for.
  enum class Tests : uint8_t { kAtMost, kAtMostOrNan, kAny };

  // A binary classifier may score only its second class, as a probability or as a margin around
  // zero. If so, this records how to derive the score of the first class.
  void DetectSingleScore(const NodeView& node) {
    const Shape classes = node.attributes().Ints("class_ids");
    if (classes.empty() || std::ranges::min(classes) != std::ranges::max(classes)) return;
    bool are_positive = true;
    for (std::vector<Forest::Vote>& votes : forest_.votes) {
      for (Forest::Vote& vote : votes) {
        vote.target = 1;
        are_positive = are_positive && vote.weight >= 0;
      }
    }
    if (base_.size() == 1) base_.push_back(base_[0]);
    const PostTransform transform = PostTransformOf(node);
    score_sum_ =
        are_positive && (transform == PostTransform::kNone || transform == PostTransform::kProbit)
            ? 1
            : 0;
  }

  template <Tests kTests>
  bool Holds(uint32_t place, double x) const {
    const Forest::Node& node = forest_.nodes[place];
    if (kTests == Tests::kAtMost) return x <= node.threshold;
    const bool is_missing = std::isnan(x) & node.holds_for_nan;
    if (kTests == Tests::kAtMostOrNan) return (x <= node.threshold) | is_missing;
    if (node.test == Forest::kMember) {
      return is_missing || std::ranges::count(forest_.members[place], x) != 0;
    }
    return is_missing | ((node.test == Forest::kAtMost) & (x <= node.threshold)) |
           ((node.test == Forest::kEqual) & (x == node.threshold)) |
           ((node.test == Forest::kNotEqual) & (x != node.threshold));
  }

  // Takes all walks to their leaves, and counts the votes of the first `count` in order.
  template <Tests kTests>
  [[gnu::noinline]] void Finish(Walks& walks, int count) const {
    const Forest::Node* nodes = forest_.nodes.data();
    for (bool have_arrived = false; !have_arrived;) {
      have_arrived = true;
#pragma GCC unroll 16
      for (int i = 0; i < kLockstep; ++i) {
        const uint32_t place = walks.places[i];
        const uint32_t next =
            nodes[place].next[Holds<kTests>(place, walks.features[i][nodes[place].feature])];
        walks.places[i] = next;
        have_arrived &= nodes[next].is_leaf;
      }
    }
    if (adds_one_vote_) {
      for (int i = 0; i < count; ++i) {
        const auto [target, weight] = votes_[walks.places[i]];
        walks.scores[i][target] += weight;
      }
      return;
    }
    for (int i = 0; i < count; ++i) {
      const uint32_t leaf = walks.places[i];
      for (size_t vote = vote_starts_[leaf]; vote < vote_starts_[leaf + 1]; ++vote) {
        const auto [target, weight] = votes_[vote];
        double& score = walks.scores[i][target];
        score = aggregate_ <= Aggregate::kSum   ? score + weight
                : aggregate_ == Aggregate::kMin ? std::fmin(score, weight)
                                                : std::fmax(score, weight);
      }
    }
  }

  // Walks are started tree by tree, so a large block shares a tree, and a single sample goes down
  // several trees at once. Either way, a sample's votes are counted in the order of the trees.
  template <Tests kTests>
  void CountVotes(const SampleBlock& samples, const double* features) const {
    Walks walks;
    int count = 0;
    for (const int32_t root : forest_.roots) {
      for (int64_t sample = 0; sample < samples.count; ++sample) {
        walks.places[count] = root;
        walks.features[count] = features + sample * samples.width;
        walks.scores[count] = samples.scores + sample * samples.outputs;
        if (++count == kLockstep) Finish<kTests>(walks, std::exchange(count, 0));
      }
    }
    if (count == 0) return;
    std::fill(walks.places.begin() + count, walks.places.end(), walks.places[0]);
    std::fill(walks.features.begin() + count, walks.features.end(), walks.features[0]);
    Finish<kTests>(walks, count);
  }

  void Score(const SampleBlock& samples) const {
    const bool sums = aggregate_ <= Aggregate::kSum;
    if (!sums) std::fill_n(samples.scores, samples.count * samples.outputs, NAN);
    const std::span features(samples.Widened(), samples.count * samples.width);
    if (has_other_tests_) {
      CountVotes<Tests::kAny>(samples, features.data());
    } else if (holds_for_nan_ && std::ranges::any_of(features, IsNan<double>)) {
      CountVotes<Tests::kAtMostOrNan>(samples, features.data());
    } else {
      CountVotes<Tests::kAtMost>(samples, features.data());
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
  Predictor predictor_;
  std::vector<double> base_;
  // The votes of node i are those from vote_starts_[i] up to vote_starts_[i + 1].
  std::vector<Forest::Vote> votes_;
  std::vector<size_t> vote_starts_ = {0};
  // Whether votes are summed and each node has one, as in boosted trees. A missing one is a zero.
  bool adds_one_vote_;
  bool has_other_tests_ = false;  // Whether some test is not x <= threshold.
  bool holds_for_nan_ = false;    // Whether some test holds for NaN.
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
