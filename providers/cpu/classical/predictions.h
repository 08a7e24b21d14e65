// What the classifiers and regressors of ai.onnx.ml share: reading rows of features, and writing
// scores and labels. They all compute in double.

#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "providers/cpu/settings.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform PostTransformOf(const NodeView& node);

// Each of these replaces every value by its function.
void ApplyExp(Isa isa, std::span<double> values);
void ApplyLogistic(Isa isa, std::span<double> values);

// A block of consecutive samples. Each has `width` features and `outputs` scores.
struct SampleBlock {
  // Returns the features, which it converts unless they are doubles.
  const double* Widened() const;
  std::span<double> scores_of(int64_t i) const {
    return {scores + i * outputs, static_cast<size_t>(outputs)};
  }

  Isa isa;
  int64_t count;
  ElementType type;
  const void* features;
  double* wide;  // Room for the features as doubles.
  int64_t width;
  double* scores;  // The scores start at zero.
  int64_t outputs;
  int64_t* classes;  // The class of each sample. If it is left negative, the highest score decides.
  double* room;      // The working memory that the model asked for.
};

class Predictor {
 public:
  explicit Predictor(const NodeView& node);

  // Calls `score` for every block of samples, on all threads. Then applies the node's
  // post_transform and writes its outputs. `cost` is the work for one sample, as in ParallelRanges.
  // Each block has `room` doubles for each sample.
  void Run(const KernelContext& context, int64_t cost, int64_t room,
           absl::FunctionRef<void(const SampleBlock&)> score) const;

 private:
  // Writes the labels and the transformed scores of a block. `spare` has room for its scores.
  void Finish(const KernelContext& context, const SampleBlock& samples, int64_t first,
              double* spare) const;

  TensorView labels_;
  PostTransform transform_;
};

}  // namespace tenon::cpu
