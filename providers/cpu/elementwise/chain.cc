// The lowered ElementwiseChain: consecutive elementwise operators of any types, fused into one pass
// over memory.

#include "providers/cpu/elementwise/joined_programs.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {

void CheckElementwiseChain(PrepareContext& context) { CheckChain(context, context.body_count()); }

Kernel MakeElementwiseChain(PrepareContext& context) {
  return JoinPrograms(context, context.body_count()).AsKernel();
}

}  // namespace tenon::cpu
