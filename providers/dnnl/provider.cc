// The oneDNN provider's entry point, its options and its table of operators.

#include <algorithm>
#include <tenon/provider.hpp>

#include "providers/dnnl/kernels.h"
#include "tenon/kernel_table.hpp"

namespace tenon::onednn {
namespace {

[[maybe_unused]] constexpr TypeSet kFloat = {kFloat32};
[[maybe_unused]] constexpr TypeSet kFloats = {kFloat32, kFloat16, kBfloat16};
[[maybe_unused]] constexpr TypeSet kBytes = {kUint8, kInt8};

#define KERNEL TENON_KEPT_TYPES
#include "kept/providers/dnnl/kernels.def"
#undef KERNEL

constexpr std::initializer_list<KernelDef> kKernels = {
#define KERNEL(its_domain, name, first, last, type_set, translation, checker, source) \
  {TENON_KERNEL_KEY(its_domain, name, first, last), .check = (checker)},
#include "kept/providers/dnnl/kernels.def"
#undef KERNEL
};

constexpr std::initializer_list<Result (*)(Node&)> kTranslations = {
#define KERNEL(domain, op, first, last, types, translation, check, source) Translate##translation,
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

Result Translate(Node& node) {
  const KernelDef* line = std::ranges::find_if(kKernels, [&](const KernelDef& kernel) {
    return node.op() == kernel.op && node.domain() == kernel.domain;
  });
  return std::data(kTranslations)[line - kKernels.begin()](node);
}

TENON_PROVIDER("dnnl", kKernels, .options = kOptions, .option_count = std::size(kOptions),
               .devices = Devices, .create = CreateWith<Engine>, .destroy = DestroyWith<Engine>,
               .compile = CompileWith<Compile>);

}  // namespace tenon::onednn
