// The linear models and support vector machines of ai.onnx.ml.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "providers/cpu/classical/predictions.h"
#include "providers/cpu/classical/similarities.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// The copy is aligned, so that few of its vectors straddle two cache lines.
std::span<const double> DoublesOf(const PrepareContext& node, std::string_view name) {
  const std::span<const float> floats = node.attributes().Floats(name);
  if (floats.empty()) return {};
  auto* doubles = node.Allocate<double>(std::ssize(floats));
  return {doubles, std::ranges::copy(floats, doubles).out};
}

// Compares the samples with `count` dense vectors.
void CompareSamples(const SampleBlock& samples, Measure measure, const double* vectors,
                    int64_t count, double* results, int64_t pitch) {
  const int64_t width = samples.width;
  // With few vectors, widening the samples first would take as long as the products.
  constexpr int64_t kFewVectors = 32;
  if (samples.type == kFloat32 && measure == Measure::kDotProduct && count <= kFewVectors) {
    const auto* floats = static_cast<const float*>(samples.features);
    return CompareFloats(
        samples.isa,
        {measure, width, {floats, samples.count, width}, {vectors, count, width}, results, pitch});
  }
  Compare(samples.isa, {measure,
                        width,
                        {samples.Widened(), samples.count, width},
                        {vectors, count, width},
                        results,
                        pitch});
}

// The coefficients have one row for each score, except that one row may serve both classes of a
// binary classifier. LinearClassifier and LinearRegressor ignore extra coefficients after those
// rows, because some converters write them.
class LinearModel {
 public:
  explicit LinearModel(const PrepareContext& node)
      : predictor_(node),
        may_have_spares_(node.op() != "SVMClassifier"),
        weights_(DoublesOf(node, "coefficients")),
        offsets_(node.attributes().Floats(may_have_spares_ ? "intercepts" : "rho")) {}

  void Run(const KernelContext& context) const {
    const int64_t width = context.input(0).shape().back();
    const int64_t outputs = context.output(context.output_count() - 1).shape()[1];
    const bool has_one_row = may_have_spares_ && !offsets_.empty() ? offsets_.size() == 1
                                                                   : std::ssize(weights_) == width;
    const int64_t rows = context.output_count() == 2 && outputs == 2 && has_one_row ? 1 : outputs;
    const int64_t spares = std::ssize(weights_) - rows * width;
    Require(spares == 0 || (spares > 0 && may_have_spares_), weights_.size(),
            " coefficients do not fit ", width, " features and ", outputs, " scores");
    Require(offsets_.size() <= 1 || std::ssize(offsets_) == rows, "expected ", rows, " intercepts");
    predictor_.Run(context, rows * width, /*room=*/0, [&](const SampleBlock& samples) {
      CompareSamples(samples, Measure::kDotProduct, weights_.data(), rows, samples.scores, outputs);
      for (int64_t i = 0; i < samples.count; ++i) {
        const std::span<double> scores = samples.scores_of(i);
        if (std::ssize(offsets_) == rows) {
          for (int64_t j = 0; j < rows; ++j) scores[j] += offsets_[j];
        } else if (!offsets_.empty()) {
          for (double& score : scores) score += offsets_[0];
        }
        if (rows < outputs) scores[1] = std::exchange(scores[0], -scores[0]);
      }
    });
  }

 private:
  Predictor predictor_;
  bool may_have_spares_;
  std::span<const double> weights_;
  std::span<const float> offsets_;
};

class SupportVectors {
 public:
  explicit SupportVectors(const PrepareContext& node)
      : vectors_(DoublesOf(node, "support_vectors")),
        kind_(static_cast<Kind>(
            node.attributes().Choose("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}))),
        parameters_(node.attributes().Floats("kernel_params")) {}

  // Returns how many vectors there are, if each has this many features.
  int64_t CountFor(int64_t width) const {
    Require(width > 0 && vectors_.size() % width == 0, "the support vectors do not have ", width,
            " features");
    Require(kind_ == kLinear || parameters_.size() == 3,
            "kernel_params should be gamma, coef0 and degree");
    return std::ssize(vectors_) / width;
  }

  // Fills the start of the room with the kernel function of each sample and each vector.
  void WriteSimilarities(const SampleBlock& samples) const {
    const int64_t count = std::ssize(vectors_) / samples.width;
    CompareSamples(samples, kind_ == kRadial ? Measure::kSquaredDistance : Measure::kDotProduct,
                   vectors_.data(), count, samples.room, count);
    if (kind_ == kLinear) return;
    const std::span all(samples.room, samples.count * count);
    const double factor = kind_ == kRadial ? -parameters_[0] : parameters_[0];
    const double shift = kind_ == kRadial ? 0 : parameters_[1];
    const double degree = parameters_[2];
    for (double& x : all) x = factor * x + shift;
    if (kind_ == kRadial) {
      ApplyExp(samples.isa, all);
    } else if (kind_ == kSigmoid) {
      // Only the absolute error matters in a sum of these, so tanh(x) can be 2 / (1 + exp(-2x))
      // - 1.
      for (double& x : all) x *= 2;
      ApplyLogistic(samples.isa, all);
      for (double& x : all) x = 2 * x - 1;
    } else if (degree >= 1 && degree <= 7 && degree == std::trunc(degree)) {
      const int bits = static_cast<int>(degree);
      for (double& x : all) {
        x = ((bits & 1) != 0 ? x : 1) * ((bits & 2) != 0 ? x * x : 1) *
            ((bits & 4) != 0 ? x * x * (x * x) : 1);
      }
    } else {
      for (double& x : all) x = std::pow(x, degree);
    }
  }

 private:
  enum Kind : uint8_t { kLinear, kPolynomial, kRadial, kSigmoid };

  std::span<const double> vectors_;
  Kind kind_;
  std::span<const float> parameters_;
};

// Computes class probabilities from pairwise ones. This is the second method of Wu, Lin and Weng
// (2004), with libsvm's stopping criterion.
class PairwiseCoupling {
 public:
  explicit PairwiseCoupling(size_t classes) : n_(classes), q_(n_ * n_), slopes_(n_) {}

  // `chances` has the probability of the first class of each pair.
  void Solve(const double* chances, std::span<double> p) {
    std::ranges::fill(q_, 0);
    for (size_t i = 0; i < n_; ++i) {
      for (size_t j = i + 1; j < n_; ++j, ++chances) {
        const double chance = std::clamp(*chances, 1e-7, 1 - 1e-7);
        q_[i * n_ + i] += (1 - chance) * (1 - chance);
        q_[j * n_ + j] += chance * chance;
        q_[i * n_ + j] = q_[j * n_ + i] = -chance * (1 - chance);
      }
    }
    std::ranges::fill(p, 1 / static_cast<double>(n_));
    for (int round = 0; round < 100; ++round) {
      for (size_t i = 0; i < n_; ++i) {
        slopes_[i] = std::inner_product(p.begin(), p.end(), &q_[i * n_], 0.0);
      }
      double level = std::inner_product(p.begin(), p.end(), slopes_.begin(), 0.0);
      double worst = 0;
      for (const double slope : slopes_) worst = std::max(worst, std::abs(slope - level));
      if (worst < 0.005 / static_cast<double>(n_)) return;
      for (size_t i = 0; i < n_; ++i) {
        const double* row = &q_[i * n_];
        const double change = (level - slopes_[i]) / row[i];
        const double shrink = 1 / (1 + change);
        level = (level + change * (change * row[i] + 2 * slopes_[i])) * shrink * shrink;
        p[i] += change;
        for (size_t j = 0; j < n_; ++j) {
          slopes_[j] = (slopes_[j] + change * row[j]) * shrink;
          p[j] *= shrink;
        }
      }
    }
  }

 private:
  size_t n_;
  std::vector<double> q_;
  std::vector<double> slopes_;  // The product of q and p.
};

// Classifies one against one: each pair of classes has a score, whose sign is a vote for one of the
// two. Each class's vectors have a row of coefficients for each other class.
class SvmClassifier {
 public:
  explicit SvmClassifier(const PrepareContext& node)
      : predictor_(node),
        vectors_(node),
        offsets_(node.attributes().Floats("rho")),
        slopes_(node.attributes().Floats("prob_a")),
        shifts_(node.attributes().Floats("prob_b")) {
    const Attributes attributes = node.attributes();
    n_ = std::max(std::ssize(attributes.Ints("classlabels_ints")),
                  std::ssize(attributes.Strings("classlabels_strings")));
    for (const int64_t size : attributes.Ints("vectors_per_class")) {
      starts_.push_back(starts_.back() + std::clamp<int64_t>(size, 0, INT32_MAX));
    }
    weights_ = DoublesOf(node, "coefficients");
    fits_ = n_ >= 2 && std::ssize(starts_) == n_ + 1 &&
            std::ssize(weights_) == (n_ - 1) * starts_.back() &&
            std::ssize(offsets_) == n_ * (n_ - 1) / 2 && shifts_.size() == slopes_.size() &&
            (slopes_.empty() || slopes_.size() == offsets_.size());
  }

  void Run(const KernelContext& context) const {
    const int64_t width = context.input(0).shape().back();
    const int64_t count = vectors_.CountFor(width);
    Require(fits_ && starts_.back() == count, "the attributes do not fit ", n_, " classes and ",
            count, " support vectors");
    predictor_.Run(context, count * width, count + 3 * std::ssize(offsets_),
                   [&](const SampleBlock& samples) { Score(samples); });
  }

 private:
  // Returns the score of each pair of classes, as [sample][pair].
  double* ScorePairs(const SampleBlock& samples) const {
    const int64_t vectors = starts_.back();
    const int64_t pitch = n_ * (n_ - 1);
    vectors_.WriteSimilarities(samples);
    double* shares = samples.room + samples.count * vectors;  // [sample][class][other class]
    for (int64_t own = 0; own < n_; ++own) {
      Compare(samples.isa, {Measure::kDotProduct,
                            starts_[own + 1] - starts_[own],
                            {samples.room + starts_[own], samples.count, vectors},
                            {weights_.data() + starts_[own], n_ - 1, vectors},
                            shares + own * (n_ - 1),
                            pitch});
    }
    double* scores = shares + samples.count * pitch;
    double* next = scores;
    for (int64_t sample = 0; sample < samples.count; ++sample, shares += pitch) {
      for (int64_t i = 0, pair = 0; i < n_; ++i) {
        for (int64_t j = i + 1; j < n_; ++j, ++pair) {
          *next++ = shares[i * (n_ - 1) + j - 1] + shares[j * (n_ - 1) + i] + offsets_[pair];
        }
      }
    }
    return scores;
  }

  void Score(const SampleBlock& samples) const {
    const int64_t pitch = std::ssize(offsets_);
    double* pairs = ScorePairs(samples);
    std::vector<int> votes(n_);
    for (int64_t sample = 0; sample < samples.count; ++sample) {
      const std::span<double> scores = samples.scores_of(sample);
      std::ranges::fill(votes, 0);
      for (int64_t i = 0, pair = 0; i < n_; ++i) {
        for (int64_t j = i + 1; j < n_; ++j, ++pair) {
          double& score = pairs[sample * pitch + pair];
          ++votes[score > 0 ? i : j];
          if (slopes_.empty()) {
            scores[pair] = score;
          } else {
            score = -(score * slopes_[pair] + shifts_[pair]);
          }
        }
      }
      samples.classes[sample] = std::ranges::max_element(votes) - votes.begin();
      if (slopes_.empty() && n_ == 2) scores[1] = std::exchange(scores[0], -scores[0]);
    }
    if (slopes_.empty()) return;
    ApplyLogistic(samples.isa, std::span(pairs, samples.count * pitch));
    PairwiseCoupling coupling(n_);
    for (int64_t i = 0; i < samples.count; ++i) {
      coupling.Solve(pairs + i * pitch, samples.scores_of(i));
    }
  }

  Predictor predictor_;
  SupportVectors vectors_;
  std::span<const float> offsets_;
  std::span<const float> slopes_;
  std::span<const float> shifts_;
  int64_t n_;                          // The number of classes.
  std::vector<int64_t> starts_ = {0};  // The first vector of each class.
  std::span<const double> weights_;    // [other class][vector]
  bool fits_;
};

class SvmRegressor {
 public:
  explicit SvmRegressor(const PrepareContext& node)
      : predictor_(node),
        vectors_(node),
        weights_(DoublesOf(node, "coefficients")),
        offsets_(node.attributes().Floats("rho")),
        is_one_class_(node.attributes().Flag("one_class")) {}

  void Run(const KernelContext& context) const {
    const int64_t width = context.input(0).shape().back();
    const int64_t count = vectors_.CountFor(width);
    const int64_t terms = count > 0 ? count : width;
    Require(std::ssize(weights_) == terms && !offsets_.empty(), "expected rho and ", terms,
            " coefficients");
    predictor_.Run(context, count * width + terms, count, [&](const SampleBlock& samples) {
      if (count > 0) vectors_.WriteSimilarities(samples);
      Compare(samples.isa, {Measure::kDotProduct,
                            terms,
                            {count > 0 ? samples.room : samples.Widened(), samples.count, terms},
                            {weights_.data(), 1, terms},
                            samples.scores,
                            1});
      for (int64_t i = 0; i < samples.count; ++i) {
        const double score = offsets_[0] + samples.scores[i];
        samples.scores[i] = !is_one_class_ ? score : score > 0 ? 1 : -1;
      }
    });
  }

 private:
  Predictor predictor_;
  SupportVectors vectors_;
  std::span<const double> weights_;
  std::span<const float> offsets_;
  bool is_one_class_;
};

template <class Model>
Kernel KernelOfModel(const PrepareContext& node) {
  return {[model = std::make_shared<const Model>(node)](KernelContext& run) { model->Run(run); }};
}

}  // namespace

Kernel MakeLinearModel(PrepareContext& context) { return KernelOfModel<LinearModel>(context); }

Kernel MakeSvmClassifier(PrepareContext& context) {
  return context.attributes().Floats("support_vectors").empty()
             ? KernelOfModel<LinearModel>(context)
             : KernelOfModel<SvmClassifier>(context);
}

Kernel MakeSvmRegressor(PrepareContext& context) { return KernelOfModel<SvmRegressor>(context); }

}  // namespace tenon::cpu
