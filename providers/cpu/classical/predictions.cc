#include "providers/cpu/classical/predictions.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "providers/cpu/common/exponential.h"
#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/dispatch.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

// The inverse of the standard normal distribution function, by Newton's method on the logarithm of
// its tail.
[[gnu::noinline]] double Probit(double p) {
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

void TransformScores(PostTransform transform, const Samples& samples) {
  const std::span all(samples.scores, samples.count * samples.outputs);
  if (transform == PostTransform::kLogistic) return LogisticOfEach(all);
  if (transform == PostTransform::kProbit) {
    for (double& score : all) score = Probit(score);
    return;
  }
  // With SOFTMAX_ZERO, a score that is nearly zero stays zero.
  const double zero = transform == PostTransform::kSoftmaxZero ? 1e-7 : -1;
  for (int64_t i = 0; i < samples.count; ++i) {
    const std::span<double> scores = samples.scores_of(i);
    double largest = scores[0];
    for (const double score : scores) largest = score > largest ? score : largest;
    for (double& score : scores) score = std::abs(score) <= zero ? -INFINITY : score - largest;
  }
  ExpOfEach(all);
  for (int64_t i = 0; i < samples.count; ++i) {
    const std::span<double> scores = samples.scores_of(i);
    const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
    if (sum == 0) continue;
    for (double& score : scores) score /= sum;
  }
}

// Returns the first of the highest scores, without a branch for each.
int64_t BestOf(std::span<const double> scores) {
  int64_t best = 0;
  double highest = scores[0];
  for (int64_t i = 1; i < std::ssize(scores); ++i) {
    best += (i - best) & -int64_t{scores[i] > highest};
    highest = scores[i] > highest ? scores[i] : highest;
  }
  return best;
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

const double* Samples::Widened() const {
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

void Predictor::Run(const KernelContext& context, int64_t cost, int64_t room,
                    absl::FunctionRef<void(const Samples&)> score) const {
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
  const int64_t own = CheckedCount({block, width + room + outputs});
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
    const Samples samples = {
        IsaOf(context), count,  input.type(), features, wide,
        width,          scores, outputs,      classes,  scores + block * outputs};
    std::fill_n(scores, samples.count * outputs, 0);
    std::fill_n(classes, samples.count, -1);
    score(samples);
    if (labels_) {
      DispatchSize(SizeOf(labels_.type()), [&]<class T> {
        for (int64_t i = 0; i < samples.count; ++i) {
          static_cast<T*>(context.output(0).data())[first + i] = static_cast<const T*>(
              labels_.data())[classes[i] >= 0 ? classes[i] : BestOf(samples.scores_of(i))];
        }
      });
    }
    if (transform_ != PostTransform::kNone)
      Vectorized<TransformScores>(samples.isa)(transform_, samples);
    Dispatch<TypeSet{kFloat32, kFloat64}>(output.type(), [&]<class T> {
      std::copy_n(scores, samples.count * outputs,
                  static_cast<T*>(output.data()) + first * outputs);
    });
  };
  if (is_shared) return context.ParallelFor(blocks, predict);
  for (int64_t index = 0; index < blocks; ++index) predict(index, 0);
}

}  // namespace tenon::cpu
