// The CPU provider's entry point.

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/half_weights.h"

namespace tenon::cpu {
namespace {

// The kinds of value, besides dense tensors, that a factory's kernel takes. Each is one bit.
template <Kernel (*kFactory)(PrepareContext&)>
constexpr uint32_t kKinds = 0;
template <>
[[maybe_unused]] constexpr uint32_t kKinds<MakeDictVectorizer> = 1U << TENON_KIND_MAP;

// The inputs, one bit each, that a factory takes as sparse constants.
template <Kernel (*kFactory)(PrepareContext&)>
constexpr uint32_t kSparseInputs = 0;
#define SPARSE_WEIGHTS(factory) \
  template <>                   \
  [[maybe_unused]] constexpr uint32_t kSparseInputs<factory> = 1U << 1
SPARSE_WEIGHTS(MakeConv);
SPARSE_WEIGHTS(MakeGemm);
SPARSE_WEIGHTS(MakeLinear);
SPARSE_WEIGHTS(MakeMatMul);
SPARSE_WEIGHTS(MakeMatMuls);
#undef SPARSE_WEIGHTS

// The inputs that a factory takes as narrow constants. Only weights ever are, and a group of nodes
// may have them at any position.
template <Kernel (*kFactory)(PrepareContext&)>
constexpr uint32_t kNarrowInputs = kKeepsHalves && kSparseInputs<kFactory> != 0 ? ~0U : 0;
template <>
[[maybe_unused]] constexpr uint32_t kNarrowInputs<MakeConvBlock> = kNarrowInputs<MakeConv>;
template <>
[[maybe_unused]] constexpr uint32_t kNarrowInputs<MakeConvChain> = kNarrowInputs<MakeConv>;
template <>
[[maybe_unused]] constexpr uint32_t kNarrowInputs<MakeMoE> = ~0U;
template <>
[[maybe_unused]] constexpr uint32_t kNarrowInputs<MakeTiedEmbedding> = kNarrowInputs<MakeLinear>;

template <void (*kFunction)(PrepareContext&)>
struct Function;

// The nodes of a saved plan have been accepted before. Some checks weigh this processor's caches,
// or read weights that the plan lacks.
template <void (*kCheck)(PrepareContext&)>
constexpr auto CheckUnlessPlanned() -> void (*)(PrepareContext&) {
#ifndef TENON_ONLY_PLANS
  if constexpr (!std::is_same_v<Function<kCheck>, Function<nullptr>>) {
    return [](PrepareContext& context) {
      if (!context.is_from_plan()) kCheck(context);
    };
  }
#endif
  return nullptr;
}

// This is not an array because a reduced build may keep no kernel, and an array cannot be empty.
constexpr std::initializer_list<KernelDef> kKernels = {
#define KERNEL(its_domain, name, first, last, type_set, factory, checker, source) \
  {                                                                               \
      TENON_KERNEL_KEY(its_domain, name, first, last),                            \
      .prepare = Make##factory,                                                   \
      .check = CheckUnlessPlanned<checker>(),                                     \
      .kinds = kKinds<Make##factory>,                                             \
      .sparse_inputs = kSparseInputs<Make##factory>,                              \
      .narrow_inputs = kNarrowInputs<Make##factory>},
#include "kept/contrib_ops/cpu/kernels.def"
#include "kept/providers/cpu/kernels.def"
#undef KERNEL
};

constexpr TenonEntry kOptions[] = {
    {"isa", "the instruction set to use; by default the best available"},
    {"dot_products", "on (default) or off: those of integers, where the processor has them"},
    {"math", "float32 (default) or int16: compute float32 products faster, in 16-bit integers"},
    {"sparse", "on (default) or off: skip the zeros of pruned weights, where that is faster"},
    {"winograd", "on (default) or off: Winograd's algorithm for 3x3 convolutions"},
};

const char* Devices() {
  static const std::string kDevice =
      Text("this processor, with the instruction sets: ", AvailableIsas());
  return kDevice.c_str();
}

void DescribeTarget(void* settings, TenonTarget* target) {
  static_cast<const Settings*>(settings)->Describe(*target);
}

}  // namespace

std::span<const KernelDef> KernelTable() { return kKernels; }

TENON_PROVIDER("cpu", kKernels, .options = kOptions, .option_count = std::size(kOptions),
               .devices = Devices, .create = CreateWith<Settings>, .destroy = DestroyWith<Settings>,
               .flags = TENON_PACKS_PLAIN_DATA, .describe_target = DescribeTarget);

}  // namespace tenon::cpu
