// The normalizations that ONNX Runtime's tools write, in terms of the standard ones.

#include <vector>

#include "core/ops/composite.h"

namespace tenon::core {
namespace {

void Normalize(Composite& c, Wire x, Wire scale, Wire bias, float epsilon, size_t outputs) {
  const std::vector<Wire> results =
      c.Ops("LayerNormalization", std::vector{x, scale, bias},
            {"axis", {"epsilon", c.attributes().Float("epsilon", epsilon)}}, outputs);
  for (size_t i = 0; i < outputs; ++i) c.Return(results[i], i);
}

size_t OutputsWithStatistics(const Composite& c) { return c.wants(1) || c.wants(2) ? 3 : 1; }

}  // namespace

void ExpandEarlyLayerNorm(Composite& c) {
  Normalize(c, c.input(0), c.input(1), c.input(2), 1e-5F, OutputsWithStatistics(c));
}

void ExpandSimplifiedLayerNorm(Composite& c) {
  c.Return(c.Op("RMSNormalization", {c.input(0), c.input(1)}, {"axis", "epsilon"}));
}

// The bias comes first, which lets the product before it add both.
void ExpandSkipLayerNorm(Composite& c) {
  const Wire sum = c.input(0) + c.input(4) + c.input(1);
  Normalize(c, sum, c.input(2), c.input(3), 1e-12F, OutputsWithStatistics(c));
  c.Return(sum, 3);
}

void ExpandSkipRmsNorm(Composite& c) {
  const Wire sum = c.input(0) + c.input(3) + c.input(1);
  c.Return(c.Op("RMSNormalization", {sum, c.input(2)},
                {{"epsilon", c.attributes().Float("epsilon", 1e-12F)}}));
  c.Return(sum, 3);
}

void ExpandEmbedLayerNorm(Composite& c) {
  const Wire ids = c.input(0);
  const Wire positions = c.input(8) ? c.input(8) : c.Iota(c.Sizes(ids, 1));
  Wire sum = c.Op("Gather", {c.input(2), ids}) + c.Op("Gather", {c.input(3), positions});
  if (c.input(1) && c.input(4)) sum = sum + c.Op("Gather", {c.input(4), c.input(1)});
  Normalize(c, sum, c.input(5), c.input(6), 1e-12F, 1);
  c.Return(c.input(7) ? c.Op("ReduceSum", {c.input(7), c.Ints({1})}, {{"keepdims", 0}})
                      : c.Op("Expand", {c.Like(0, ids), c.Sizes(ids, 0, 1)}),
           1);
  c.Return(sum, 2);
}

}  // namespace tenon::core
