// The Reduce operators and the global pools. Sums are accumulated in double or in 64-bit integers.

#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/reducer.h"

namespace tenon::cpu {
namespace {

AxisSet SpatialAxes(const NodeView& node) {
  const Image image(node);
  return AxisSet((1U << image.space.size()) - 1) << (image.channels_last ? 1 : 2);
}

Kernel ReducingKernel(const Reducer& reducer, AxisSet (*axes)(const NodeView&)) {
  return {[=](KernelContext& run) { Reduce(run, reducer, axes(run)); }};
}

template <TypeSet kTypes, Fold kFold, Ending kEnding>
Kernel ReduceKernel(const Context& context, AxisSet (*axes)(const NodeView&) = ReducedAxes) {
  Reducer reducer;
  Dispatch<kTypes>(context.input(0).type(),
                   [&]<class T> { reducer = ReducerOf<kFold, kEnding, T>(IsaOf(context)); });
  return ReducingKernel(reducer, axes);
}

}  // namespace

#define TENON_MAKE_REDUCTION(name, fold, ending)                                  \
  Kernel Make##name(PrepareContext& context) {                                    \
    return ReduceKernel<kOnnx##name##Types, Fold::fold, Ending::ending>(context); \
  }
TENON_REDUCTIONS(TENON_MAKE_REDUCTION)

Kernel MakeGlobalAveragePool(PrepareContext& context) {
  return ReduceKernel<kOnnxGlobalAveragePoolTypes | kLoweredGlobalAveragePoolTypes, Fold::kSum,
                      Ending::kMean>(context, SpatialAxes);
}

Kernel MakeGlobalMaxPool(PrepareContext& context) {
  return ReduceKernel<kOnnxGlobalMaxPoolTypes | kLoweredGlobalMaxPoolTypes, Fold::kMax,
                      Ending::kNone>(context, SpatialAxes);
}

}  // namespace tenon::cpu
