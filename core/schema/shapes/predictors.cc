// Shape rules of the models in ai.onnx.ml.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// A vector is one sample.
int64_t Samples(const ShapeContext& context) {
  const Shape x = context.shape(0);
  Require(x.size() == 1 || x.size() == 2, "expected a sample or rows of them, but found shape ", x);
  return x.size() == 1 ? 1 : x[0];
}

}  // namespace

void DictVectorizerShape(ShapeContext& context) { context.SetShape(0, Dims{1, kUnknown}); }

void RegressorShape(ShapeContext& context) {
  const Attributes attributes = context.attributes();
  context.SetShape(
      0, Dims{Samples(context), attributes.Int("n_targets", attributes.Int("targets", 1))});
}

void ClassifierShape(ShapeContext& context) {
  const Attributes attributes = context.attributes();
  int64_t scores = std::max({std::ssize(attributes.Strings("classlabels_strings")),
                             std::ssize(attributes.Ints("classlabels_ints")),
                             std::ssize(attributes.Ints("classlabels_int64s"))});
  // Without probabilities, support vectors give a score for each pair of classes.
  if (scores > 2 && !attributes.Floats("support_vectors").empty() &&
      attributes.Floats("prob_a").empty()) {
    scores = scores * (scores - 1) / 2;
  }
  context.SetShape(0, Dims{Samples(context)});
  context.SetShape(1, Dims{Samples(context), scores});
}

}  // namespace tenon::core
