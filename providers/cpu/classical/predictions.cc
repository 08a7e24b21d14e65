#include "providers/cpu/classical/predictions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "providers/cpu/common/exponential.h"
#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/dispatch.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

// The inverse of the standard normal distribution function, by Newton's method on the logarithm of
// its tail.
double Probit(double p) {
  if (p <= 0 || p >= 1 || std::isnan(p)) return p == 0 ? -INFINITY : p == 1 ? INFINITY : NAN;
  const double wanted = std::log(std::min(p, 1 - p));
  double x = std::sqrt(-2 * wanted);
  for (int step = 0; step < 8; ++step) {
    const double tail = std::erfc(x / std::numbers::sqrt2) / 2;
    x += (std::log(tail) - wanted) * tail * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
  }
  return p < 0.5 ? -x : x;
}

constexpr int64_t kMostSamples = 64;

void ExpOfEach(std::span<double> values) {
  for (double& x : values) {
    const double small = ExpNotAboveZero(-std::abs(x));
    x = x > 0 ? 1 / small : small;
  }
}

void LogisticOfEach(std::span<double> values) {
  for (double& x : values) {
    const double small = ExpNotAboveZero(-std::abs(x));
    x = (x < 0 ? small : 1) / (1 + small);
  }
}

template <class T>
void WidenFeatures(const T* given, int64_t count, double* features) {
  std::copy_n(given, count, features);
}

// The scores of a block as [output][sample], so that the vectors run across the samples.
struct ScoreColumns {
  double* row(int64_t output) const { return data + output * samples; }

  double* data;
  int64_t outputs;
  int64_t samples;
};

// Finds each sample's highest score, and the first class that has it.
void FindHighest(ScoreColumns scores, double* __restrict highest, int64_t* __restrict classes) {
  std::copy_n(scores.data, scores.samples, highest);
  std::fill_n(classes, scores.samples, 0);
  for (int64_t output = 1; output < scores.outputs; ++output) {
    const double* row = scores.row(output);
    for (int64_t i = 0; i < scores.samples; ++i) {
      classes[i] += (output - classes[i]) & -int64_t{row[i] > highest[i]};
      highest[i] = row[i] > highest[i] ? row[i] : highest[i];
    }
  }
}

// A score whose magnitude is at most `zero` gets the probability 0.
void SoftmaxOfScores(ScoreColumns scores, const double* __restrict highest, double zero) {
  const auto for_each = [&](const auto& body) {
    for (int64_t output = 0; output < scores.outputs; ++output) {
      double* row = scores.row(output);
      TENON_INDEPENDENT
      for (int64_t i = 0; i < scores.samples; ++i) body(row[i], i);
    }
  };
  for_each([&](double& x, int64_t i) { x = std::abs(x) <= zero ? -INFINITY : x - highest[i]; });
  for (double& x : std::span(scores.data, scores.outputs * scores.samples)) x = ExpNotAboveZero(x);
  double sums[kMostSamples];
  std::fill_n(sums, scores.samples, 0);
  for_each([&](double x, int64_t i) { sums[i] += x; });
  for_each([&](double& x, int64_t i) { x = sums[i] == 0 ? 0 : x / sums[i]; });
}

}  // namespace

PostTransform PostTransformOf(const NodeView& node) {
  const Attributes attributes = node.attributes();
  if (node.op() == "TreeEnsemble") {
    const int64_t number = attributes.Int("post_transform");
    Require(number >= 0 && number <= 4, "unknown post_transform ", number);
    return static_cast<PostTransform>(number);
  }
  return static_cast<PostTransform>(attributes.Choose(
      "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

void ApplyExp(Isa isa, std::span<double> values) { Vectorized<ExpOfEach>(isa)(values); }

void ApplyLogistic(Isa isa, std::span<double> values) { Vectorized<LogisticOfEach>(isa)(values); }

const double* SampleBlock::Widened() const {
  if (type == kFloat64) return static_cast<const double*>(features);
  Dispatch<TypeSet{kFloat32, kInt32, kInt64}>(type, [&]<class T> {
    Vectorized<WidenFeatures<T>>(isa)(static_cast<const T*>(features), count * width, wide);
  });
  return wide;
}

Predictor::Predictor(const NodeView& node)
    : labels_(FirstList(node.attributes(),
                        {"classlabels_strings", "classlabels_ints", "classlabels_int64s"})),
      transform_(PostTransformOf(node)) {}

void Predictor::Finish(const KernelContext& context, const SampleBlock& samples, int64_t first,
                       double* spare) const {
  const int64_t count = samples.count;
  const int64_t outputs = samples.outputs;
  const ScoreColumns scores = {spare, outputs, count};
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t i = 0; i < count; ++i) {
      scores.row(output)[i] = samples.scores[i * outputs + output];
    }
  }
  double highest[kMostSamples];
  int64_t best[kMostSamples];
  if (outputs > 0) Vectorized<FindHighest>(samples.isa)(scores, highest, best);
  if (labels_) {
    DispatchSize(SizeOf(labels_.type()), [&]<class T> {
      const auto* labels = static_cast<const T*>(labels_.data());
      T* chosen = static_cast<T*>(context.output(0).data()) + first;
      for (int64_t i = 0; i < count; ++i) {
        chosen[i] = labels[samples.classes[i] >= 0 ? samples.classes[i] : best[i]];
      }
    });
  }

  const std::span all(spare, outputs * count);
  if (transform_ == PostTransform::kLogistic) {
    ApplyLogistic(samples.isa, all);
  } else if (transform_ == PostTransform::kProbit) {
    for (double& score : all) score = Probit(score);
  } else if (transform_ != PostTransform::kNone) {
    Vectorized<SoftmaxOfScores>(samples.isa)(scores, highest,
                                             transform_ == PostTransform::kSoftmaxZero ? 1e-7 : -1);
  }
  const TensorView result = context.output(context.output_count() - 1);
  Dispatch<TypeSet{kFloat32, kFloat64}>(result.type(), [&]<class T> {
    T* rows = static_cast<T*>(result.data()) + first * outputs;
    for (int64_t output = 0; output < outputs; ++output) {
      for (int64_t i = 0; i < count; ++i) {
        rows[i * outputs + output] = static_cast<T>(scores.row(output)[i]);
      }
    }
  });
}

void Predictor::Run(const KernelContext& context, int64_t cost, int64_t room,
                    absl::FunctionRef<void(const SampleBlock&)> score) const {
  const TensorView input = context.input(0);
  const TensorView output = context.output(context.output_count() - 1);
  const int64_t total = output.shape()[0];
  const int64_t outputs = output.shape()[1];
  const int64_t width = input.shape().back();
  if (total == 0) return;
  // A block fits an eighth of the second cache, and is small enough to give each thread one.
  const int64_t fitting = CachesOf(context).level2 / 16 / (width + room + outputs + 1);
  const int64_t block = std::min(std::clamp<int64_t>(fitting / 4 * 4, 4, kMostSamples),
                                 CeilDiv(total, context.threads()));
  const int64_t own = CheckedCount({block, width + room + 2 * outputs});
  const int64_t blocks = CeilDiv(total, block);
  const bool is_shared = blocks > 1 && total * cost > 16384;
  auto* scratch = context.Scratch<double>(own * (is_shared ? context.threads() : 1));
  const auto predict = [&](int64_t index, int worker) {
    const int64_t first = index * block;
    int64_t classes[kMostSamples];
    const int64_t count = std::min(block, total - first);
    double* wide = scratch + worker * own;
    double* scores = wide + block * width;
    const void* features =
        static_cast<const std::byte*>(input.data()) + first * width * SizeOf(input.type());
    const SampleBlock samples = {
        IsaOf(context), count,  input.type(), features, wide,
        width,          scores, outputs,      classes,  scores + block * outputs};
    std::fill_n(scores, samples.count * outputs, 0);
    std::fill_n(classes, samples.count, -1);
    score(samples);
    Finish(context, samples, first, scores + block * (outputs + room));
  };
  if (is_shared) return context.ParallelFor(blocks, predict);
  for (int64_t index = 0; index < blocks; ++index) predict(index, 0);
}

}  // namespace tenon::cpu
