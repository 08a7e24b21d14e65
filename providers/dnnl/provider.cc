// The oneDNN provider's entry point, its options and its table of operators.

#include <initializer_list>
#include <tenon/kernel_table.hpp>
#include <tenon/provider.hpp>

#include "providers/dnnl/kernels.h"

namespace tenon::onednn {
namespace {

[[maybe_unused]] constexpr TypeSet kFloat = {kFloat32};
[[maybe_unused]] constexpr TypeSet kFloats = {kFloat32, kFloat16, kBfloat16};
[[maybe_unused]] constexpr TypeSet kBytes = {kUint8, kInt8};

constexpr std::initializer_list<TranslatedKernel<Result(Node&)>> kKernels = {
#define KERNEL(domain, op, first, last, types, translation, checker, source)  \
  {{TENON_KERNEL_FIELDS(domain, op, first, last, types), .check = (checker)}, \
   Translate##translation},
#include "kept/providers/dnnl/kernels.def"
#undef KERNEL
};

constexpr TenonEntry kOptions[] = {
    {"device", "cpu (default), gpu, or gpu.N for the GPU of that number"},
    {"math", "strict (default), or bf16 to round the operands of float32 products"},
    {"memory", "host, or engine to copy tensors to the engine's own memory, as a GPU always does"},
    {"shapes", "how many sets of input shapes each subgraph keeps primitives for; 16 by default"},
};

}  // namespace

Result Translate(Node& node) { return FindKernel(kKernels, node).translate(node); }

TENON_PROVIDER("dnnl", kKernels, .options = kOptions, .option_count = std::size(kOptions),
               .devices = Devices, .create = CreateWith<Engine>, .destroy = DestroyWith<Engine>,
               .compile = CompileWith<Compile>, .flags = TENON_SPLITS_BY_OUTPUT);

}  // namespace tenon::onednn
