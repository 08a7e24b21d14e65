// The CPU provider's entry point.

#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// The newest opset that the kernels were checked against.
[[maybe_unused]] constexpr int kNow = 27;

template <bool kTakesMaps>
constexpr uint32_t kKinds = kTakesMaps ? 1U << TENON_KIND_MAP : 0;

template <bool kIsLayer>
constexpr uint32_t kSparseInputs = kIsLayer ? 1U << 1 : 0;

// Not an array, since a reduced build may keep none.
constexpr std::initializer_list<KernelDef> kKernels = {
#define KERNEL(kernel_domain, name, first, last, type_set, factory, checker, source) \
  {.domain = k##kernel_domain##Domain,                                               \
   .op = #name,                                                                      \
   .opsets = {first, last},                                                          \
   .types = k##kernel_domain##name##Types,                                           \
   .prepare = Make##factory,                                                         \
   .check = (checker),                                                               \
   .kinds = kKinds<std::string_view(#name) == "DictVectorizer">,                     \
   .sparse_inputs = kSparseInputs<(std::string_view(#source) == "matmul" ||          \
                                   std::string_view(#source) == "conv")>},
#include "kept/contrib_ops/cpu/kernels.def"
#include "kept/providers/cpu/kernels.def"
#undef KERNEL
};

constexpr TenonEntry kOptions[] = {
    {"isa", "the instruction set to use; by default the best available"},
    {"dot_products", "on (default) or off: those of bytes, where the processor has them"},
    {"sparse", "on (default) or off: skip the zeros of pruned weights, where that is faster"},
    {"winograd", "on (default) or off: Winograd's algorithm for 3x3 convolutions"},
};

const char* Devices() {
  static const std::string kDevice =
      Text("this processor, with the instruction sets: ", AvailableIsas());
  return kDevice.c_str();
}

}  // namespace

TENON_PROVIDER("cpu", kKernels, .options = kOptions, .option_count = std::size(kOptions),
               .devices = Devices, .create = CreateWith<Settings>,
               .destroy = DestroyWith<Settings>);

}  // namespace tenon::cpu
