// The lowered ConvChain, whose body has only convolutions.

#include "providers/cpu/conv/chained_convs.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {

void CheckConvChain(PrepareContext& context) {
  ChainedConvs::Check(context, 0, context.body_count());
}

Kernel MakeConvChain(PrepareContext& context) {
  const ChainedConvs convs(context, 0, context.body_count());
  return {.run =
              [convs](KernelContext& run) {
                convs.Run(run, {run.input(0).shape()[0], run.Input<float>(0).data(),
                                run.Output<float>(0).data()});
              },
          .note = convs.note()};
}

}  // namespace tenon::cpu
