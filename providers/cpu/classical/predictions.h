// What the classifiers and regressors of ai.onnx.ml share: reading rows of features, and writing
// scores and labels.

#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform PostTransformOf(const Attributes& attributes);
void Transform(PostTransform transform, std::span<double> scores);

// A block of consecutive samples. Each has `width` features and `outputs` scores.
struct Samples {
  std::span<const double> features_of(int64_t i) const {
    return {features + i * width, static_cast<size_t>(width)};
  }
  std::span<double> scores_of(int64_t i) const {
    return {scores + i * outputs, static_cast<size_t>(outputs)};
  }

  int64_t count;
  const double* features;
  int64_t width;
  double* scores;  // The scores start at zero.
  int64_t outputs;
  int64_t* classes;  // The class of each sample. If it is left negative, the highest score decides.
};

// Calls `score` for every block of samples, on all threads. Then applies the node's post_transform
// and writes its outputs. `cost` is the work for one sample, as in ParallelRanges.
void Predict(const KernelContext& context, int64_t cost,
             absl::FunctionRef<void(const Samples&)> score);

}  // namespace tenon::cpu
