// The linear models and support vector machines of ai.onnx.ml.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "providers/cpu/classical/predictions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

double Dot(std::span<const double> x, const float* y) {
  return std::transform_reduce(x.begin(), x.end(), y, 0.0);
}

// Computes a linear model. The coefficients have one row for each score, except that one row may
// serve both classes of a binary classifier. LinearClassifier and LinearRegressor ignore extra
// coefficients after those rows, because some converters write them.
void Linear(const KernelContext& context, std::span<const float> offsets) {
  const std::span<const float> weights = context.attributes().Floats("coefficients");
  const int64_t width = context.input(0).shape().back();
  const int64_t outputs = context.output(context.output_count() - 1).shape()[1];
  const bool may_have_spares = context.op() != "SVMClassifier";
  const bool has_one_row =
      may_have_spares && !offsets.empty() ? offsets.size() == 1 : std::ssize(weights) == width;
  const int64_t rows = context.output_count() == 2 && outputs == 2 && has_one_row ? 1 : outputs;
  const int64_t spares = std::ssize(weights) - rows * width;
  Require(spares == 0 || (spares > 0 && may_have_spares), weights.size(),
          " coefficients do not fit ", width, " features and ", outputs, " scores");
  Require(offsets.size() <= 1 || std::ssize(offsets) == rows, "expected ", rows, " intercepts");
  Predict(context, rows * width, [&](const Samples& samples) {
    for (int64_t i = 0; i < samples.count; ++i) {
      const std::span<double> scores = samples.scores_of(i);
      for (int64_t j = 0; j < rows; ++j) {
        scores[j] = Dot(samples.features_of(i), weights.data() + j * width) +
                    (offsets.empty() ? 0 : offsets[j % offsets.size()]);
      }
      if (rows < outputs) scores[1] = std::exchange(scores[0], -scores[0]);
    }
  });
}

class SupportVectors {
 public:
  explicit SupportVectors(const KernelContext& context)
      : vectors_(context.attributes().Floats("support_vectors")),
        width_(context.input(0).shape().back()),
        kind_(static_cast<Kind>(
            context.attributes().Choose("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}))),
        parameters_(context.attributes().Floats("kernel_params")) {
    Require(width_ > 0 && vectors_.size() % width_ == 0, "the support vectors do not have ", width_,
            " features");
    Require(kind_ == kLinear || parameters_.size() == 3,
            "kernel_params should be gamma, coef0 and degree");
  }

  int64_t count() const { return std::ssize(vectors_) / width_; }
  int64_t cost() const { return std::ssize(vectors_); }

  std::vector<double> Similarities(std::span<const double> x) const {
    std::vector<double> all(count());
    for (int64_t i = 0; i < count(); ++i) all[i] = Similarity(x, vectors_.data() + i * width_);
    return all;
  }

 private:
  enum Kind : uint8_t { kLinear, kPolynomial, kRadial, kSigmoid };

  double Similarity(std::span<const double> x, const float* y) const {
    if (kind_ == kLinear) return Dot(x, y);
    if (kind_ == kRadial) {
      const auto squared = [](double a, double b) { return (a - b) * (a - b); };
      return std::exp(-parameters_[0] *
                      std::transform_reduce(x.begin(), x.end(), y, 0.0, std::plus(), squared));
    }
    const double scaled = parameters_[0] * Dot(x, y) + parameters_[1];
    return kind_ == kSigmoid ? std::tanh(scaled) : std::pow(scaled, parameters_[2]);
  }

  std::span<const float> vectors_;
  int64_t width_;
  Kind kind_;
  std::span<const float> parameters_;
};

// Computes the class probabilities `p` from the pairwise probabilities `chances`. This is the
// second method of Wu, Lin and Weng (2004), with libsvm's stopping criterion.
void CouplePairwise(const std::vector<double>& chances, std::span<double> p) {
  const size_t n = p.size();
  std::vector<double> q(n * n);
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < n; ++j) {
      if (j == i) continue;
      q[i * n + i] += chances[j * n + i] * chances[j * n + i];
      q[i * n + j] = -chances[j * n + i] * chances[i * n + j];
    }
  }
  const auto slope = [&](size_t i) {
    return std::inner_product(p.begin(), p.end(), &q[i * n], 0.0);
  };
  const auto level = [&] {
    double sum = 0;
    for (size_t i = 0; i < n; ++i) sum += p[i] * slope(i);
    return sum;
  };
  std::ranges::fill(p, 1 / static_cast<double>(n));
  for (int round = 0; round < 100; ++round) {
    double worst = 0;
    const double common = level();
    for (size_t i = 0; i < n; ++i) worst = std::max(worst, std::abs(slope(i) - common));
    if (worst < 0.005 / static_cast<double>(n)) return;
    for (size_t i = 0; i < n; ++i) {
      const double change = (level() - slope(i)) / q[i * n + i];
      p[i] += change;
      for (double& each : p) each /= 1 + change;
    }
  }
}

// Classifies one against one: each pair of classes has a score, whose sign is a vote for one of the
// two.
void SvmClassifier(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const std::span<const float> offsets = attributes.Floats("rho");
  if (attributes.Floats("support_vectors").empty()) return Linear(context, offsets);
  const SupportVectors vectors(context);
  const Shape sizes = attributes.Ints("vectors_per_class");
  const std::span<const float> weights = attributes.Floats("coefficients");
  const std::span<const float> slopes = attributes.Floats("prob_a");
  const std::span<const float> shifts = attributes.Floats("prob_b");
  const size_t n = std::max(attributes.Ints("classlabels_ints").size(),
                            attributes.Strings("classlabels_strings").size());
  std::vector<int64_t> starts = {0};
  for (const int64_t size : sizes) {
    starts.push_back(starts.back() + std::clamp<int64_t>(size, 0, INT32_MAX));
  }
  Require(n >= 2 && sizes.size() == n && starts.back() == vectors.count() &&
              weights.size() == (n - 1) * vectors.count() && offsets.size() == n * (n - 1) / 2 &&
              shifts.size() == slopes.size() && (slopes.empty() || slopes.size() == offsets.size()),
          "the attributes do not fit ", n, " classes and ", vectors.count(), " support vectors");
  Predict(context, vectors.cost(), [&](const Samples& samples) {
    for (int64_t sample = 0; sample < samples.count; ++sample) {
      const std::vector<double> similarities = vectors.Similarities(samples.features_of(sample));
      const auto share = [&](size_t own, size_t row) {
        return Dot(std::span(similarities).subspan(starts[own], starts[own + 1] - starts[own]),
                   weights.data() + row * vectors.count() + starts[own]);
      };
      const std::span<double> scores = samples.scores_of(sample);
      std::vector<int> votes(n);
      std::vector<double> chances(n * n);
      for (size_t i = 0, pair = 0; i < n; ++i) {
        for (size_t j = i + 1; j < n; ++j, ++pair) {
          const double score = share(i, j - 1) + share(j, i) + offsets[pair];
          ++votes[score > 0 ? i : j];
          if (slopes.empty()) {
            scores[pair] = score;
            continue;
          }
          chances[i * n + j] =
              std::clamp(1 / (1 + std::exp(score * slopes[pair] + shifts[pair])), 1e-7, 1 - 1e-7);
          chances[j * n + i] = 1 - chances[i * n + j];
        }
      }
      samples.classes[sample] = std::ranges::max_element(votes) - votes.begin();
      if (!slopes.empty()) {
        CouplePairwise(chances, scores);
      } else if (n == 2) {
        scores[1] = std::exchange(scores[0], -scores[0]);
      }
    }
  });
}

void SvmRegressor(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const std::span<const float> offsets = attributes.Floats("rho");
  const std::span<const float> weights = attributes.Floats("coefficients");
  const SupportVectors vectors(context);
  const int64_t terms = vectors.count() > 0 ? vectors.count() : context.input(0).shape().back();
  Require(std::ssize(weights) == terms && !offsets.empty(), "expected rho and ", terms,
          " coefficients");
  const bool is_one_class = attributes.Flag("one_class");
  Predict(context, vectors.cost() + terms, [&](const Samples& samples) {
    for (int64_t i = 0; i < samples.count; ++i) {
      const std::span<const double> x = samples.features_of(i);
      const double score =
          offsets[0] + (vectors.count() > 0 ? Dot(vectors.Similarities(x), weights.data())
                                            : Dot(x, weights.data()));
      samples.scores[i] = !is_one_class ? score : score > 0 ? 1 : -1;
    }
  });
}

}  // namespace

Kernel MakeLinearModel(PrepareContext& /*context*/) {
  return {
      [](KernelContext& context) { Linear(context, context.attributes().Floats("intercepts")); }};
}

Kernel MakeSvmClassifier(PrepareContext& /*context*/) { return {SvmClassifier}; }
Kernel MakeSvmRegressor(PrepareContext& /*context*/) { return {SvmRegressor}; }

}  // namespace tenon::cpu
