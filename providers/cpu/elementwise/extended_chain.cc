// The lowered ExtendedChain. It is an ElementwiseChain that may also quantize and dequantize, and
// may end with a reduction. That takes the rows of the chain's result while they are in the cache.

#include <algorithm>
#include <optional>

#include "providers/cpu/elementwise/joined_programs.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/reduce_rows.h"

namespace tenon::cpu {
namespace {

NodeView LastNode(const Context& context) { return context.body(context.body_count() - 1); }

// Returns the number of elements that the reduction combines, or 0 if that is not known. Declines
// unless those are the last axes.
int64_t ReducedLength(const NodeView& reduction) {
  const TensorView input = reduction.input(0);
  Require(input.type() == kFloat32 && input.has_rank(), "only float32 of a known rank is reduced");
  Require(!reduction.input(1) || reduction.input(1).is_constant(), "the axes must be constant");
  const AxisSet axes = ReducedAxes(reduction);
  const Shape last = input.shape().last(axes.count());
  Require((axes >> (input.rank() - last.size())).count() == last.size(),
          "the axes are not the last");
  return std::ranges::all_of(last, IsKnown) ? ElementCount(last) : 0;
}

}  // namespace

void CheckExtendedChain(PrepareContext& context) {
  const bool reduces = FloatReducer(IsaOf(context), LastNode(context).op()).has_value();
  if (reduces) {
    const int64_t length = ReducedLength(LastNode(context));
    Require(length > 1 && length <= CachesOf(context).level1, "a row may not fit the cache");
  }
  CheckChain(context, context.body_count() - (reduces ? 1 : 0));
}

Kernel MakeExtendedChain(PrepareContext& context) {
  const std::optional<Reducer> reducer = FloatReducer(IsaOf(context), LastNode(context).op());
  if (!reducer) return JoinPrograms(context, context.body_count()).AsKernel();
  return {[reducer = *reducer, program = JoinPrograms(context, context.body_count() - 1),
           length = ReducedLength(LastNode(context))](KernelContext& run) {
    float* output = run.Output<float>(0).data();
    program.RunInPieces(run, LastNode(run).input(0), length,
                        [&](int64_t first, int64_t rows, const void* data) {
                          ReduceRows(reducer, data, rows, length, output + first);
                        });
  }};
}

}  // namespace tenon::cpu
