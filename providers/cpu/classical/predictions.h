// What the models of ai.onnx.ml share: rows of features in, and scores and labels out.

#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform PostTransformOf(const Attributes& attributes);
void Transform(PostTransform transform, std::span<double> scores);

// A few neighbouring samples.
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
  double* scores;  // Start at zero.
  int64_t outputs;
  int64_t* classes;  // If these are left negative, the highest score decides.
};

// Has `score` fill in all samples, on all threads, then transforms the scores and writes the node's
// outputs. `cost` is the work for one sample.
void Predict(const KernelContext& context, int64_t cost,
             absl::FunctionRef<void(const Samples&)> score);

}  // namespace tenon::cpu
