#include "providers/cpu/classical/predictions.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <vector>

#include "providers/cpu/common/parallel.h"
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

}  // namespace

PostTransform PostTransformOf(const Attributes& attributes) {
  const TensorView given = attributes.Find("post_transform");
  if (given && given.type() == kInt64) {
    const int64_t number = attributes.Int("post_transform");
    Require(number >= 0 && number <= 4, "unknown post_transform ", number);
    return static_cast<PostTransform>(number);
  }
  return static_cast<PostTransform>(attributes.Choose(
      "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

void Transform(PostTransform transform, std::span<double> scores) {
  if (transform == PostTransform::kNone) return;
  if (transform == PostTransform::kLogistic || transform == PostTransform::kProbit) {
    for (double& score : scores) {
      score = transform == PostTransform::kProbit ? Probit(score) : 1 / (1 + std::exp(-score));
    }
    return;
  }
  const double largest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) {
    const bool stays_zero = transform == PostTransform::kSoftmaxZero && std::abs(score) <= 1e-7;
    sum += score = stays_zero ? 0 : std::exp(score - largest);
  }
  for (double& score : scores) score = sum == 0 ? 0 : score / sum;
}

void Predict(const KernelContext& context, int64_t cost,
             absl::FunctionRef<void(const Samples&)> score) {
  constexpr int64_t kBlock = 64;
  const TensorView input = context.input(0);
  const TensorView output = context.output(context.output_count() - 1);
  const TensorView labels = FirstList(
      context.attributes(), {"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
  const PostTransform transform = PostTransformOf(context.attributes());
  const int64_t width = input.shape().back();
  const int64_t outputs = output.shape()[1];
  ParallelRanges(context, output.shape()[0], cost, [&](int64_t begin, int64_t end) {
    std::vector<double> features;
    std::vector<double> scores;
    std::vector<int64_t> classes;
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      Dispatch<TypeSet{kFloat32, kFloat64, kInt32, kInt64}>(input.type(), [&]<class T> {
        const std::span<const T> rows = input.As<const T>().subspan(first * width, count * width);
        features.assign(rows.begin(), rows.end());
      });
      scores.assign(count * outputs, 0);
      classes.assign(count, -1);
      const Samples samples = {count,         features.data(), width,
                               scores.data(), outputs,         classes.data()};
      score(samples);
      for (int64_t i = 0; i < count; ++i) {
        const std::span<double> own = samples.scores_of(i);
        if (labels) {
          const size_t size = SizeOf(labels.type());
          const int64_t best =
              classes[i] >= 0 ? classes[i] : std::ranges::max_element(own) - own.begin();
          std::memcpy(static_cast<char*>(context.output(0).data()) + (first + i) * size,
                      static_cast<const char*>(labels.data()) + best * size, size);
        }
        Transform(transform, own);
      }
      Dispatch<TypeSet{kFloat32, kFloat64}>(output.type(), [&]<class T> {
        std::ranges::copy(scores, output.As<T>().begin() + first * outputs);
      });
    }
  });
}

}  // namespace tenon::cpu
