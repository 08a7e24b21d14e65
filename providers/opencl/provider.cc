// The OpenCL provider's entry point: its table of operators, its options, and the callbacks through
// which the host uses the device's memory.

#include <initializer_list>
#include <memory>
#include <tenon/kernel_table.hpp>
#include <tenon/provider.hpp>

#include "providers/opencl/backend.h"
#include "providers/opencl/kernels.h"

namespace tenon::opencl {
namespace {

constexpr TypeSet kFloats = {kFloat32, kFloat16};
constexpr TypeSet kBools = {kBool};
constexpr TypeSet kNumbers = kFloats | TypeSet{kInt32, kInt64};
constexpr TypeSet kAll = kNumbers | kBools | TypeSet{kInt8, kUint8};

// The check of every operator. Declines a node whose types, ranks or outputs the kernels lack, or
// whose translation function declines it.
[[maybe_unused]] void CheckNode(PrepareContext& node) {
  const auto check = [](TensorView operand) {
    if (!operand) return;
    if (!kAll.contains(operand.type())) Decline("no kernel for an operand of ", operand.type());
    if (operand.rank() > Walk::kMaxAxes) Decline("no kernel for rank ", operand.rank());
  };
  for (size_t i = 0; i < node.input_count(); ++i) check(node.input(i));
  check(node.output(0));
  const Translation translation = Translate(node, node.provider<const Backend>().tiles);
  const auto* producers = std::get_if<std::vector<Producer>>(&translation);
  for (size_t i = producers != nullptr ? producers->size() : 1; i < node.output_count(); ++i) {
    if (node.output(i)) Decline("no kernel for output ", i);
  }
}

using Line = TranslatedKernel<Translation(const NodeView&, const Tiles&)>;

constexpr std::initializer_list<Line> kKernels = {
#define KERNEL(domain, op, first, last, types, translation, source)           \
  {{TENON_KERNEL_FIELDS(domain, op, first, last, types), .check = CheckNode}, \
   Translate##translation},
#include "kept/providers/opencl/kernels.def"
#undef KERNEL
};

constexpr TenonEntry kOptions[] = {
    {"platform", "a platform's number, or part of its name"},
    {"device", "gpu, cpu, a device's number, or part of its name; by default the first GPU"},
    {"storage", "fp32 (default), or fp16 to keep weights and inner values in 16 bits"},
    {"tiles", "auto (default), gpu or cpu: whose tile and work-group sizes to use"},
    {"tune", "off (default), or on to time the product's tiles if the cache has no result"},
};

Backend& BackendOf(const TenonCall* call) { return Context(call).provider<Backend>(); }

constexpr TenonDevice kDevice = {
    .size = sizeof(TenonDevice),
    .allocate =
        [](const TenonCall* call, size_t bytes, void** handle) {
          return Guard(call, [&] { *handle = BackendOf(call).pool.Take(bytes).release(); });
        },
    .release =
        [](void* backend, void* handle) {
          static_cast<Backend*>(backend)->pool.GiveBack(static_cast<cl_mem>(handle));
        },
    .upload =
        [](const TenonCall* call, void* handle, const void* source, size_t bytes) {
          return Guard(call, [&] {
            Run alone(BackendOf(call));
            BackendOf(call).queue.Upload(static_cast<cl_mem>(handle), source, bytes);
            if (call->run == nullptr) alone.Finish();
          });
        },
    .download =
        [](const TenonCall* call, void* target, void* handle, size_t bytes) {
          return Guard(call, [&] {
            Run alone(BackendOf(call));
            Run& run = call->run != nullptr ? *static_cast<Run*>(call->run) : alone;
            run.Download(target, static_cast<cl_mem>(handle), bytes);
          });
        },
    .wait =
        [](const TenonCall* call) {
          return Guard(call, [&] { static_cast<Run*>(call->run)->Wait(); });
        },
};

TenonError* Create(const TenonCall* call, const TenonEntry* options, size_t count, void** state) {
  return Guard(call, [&] {
    auto backend = std::make_unique<Backend>(Options({options, count}));
    ChooseTiles(Context(call), *backend);
    *state = backend.release();
  });
}

TenonError* StartRun(const TenonCall* call, void** run) {
  return Guard(call, [&] { *run = new Run(BackendOf(call)); });
}

void FinishRun(void* /*backend*/, void* run) { delete static_cast<Run*>(run); }

}  // namespace

Translation Translate(const NodeView& node, const Tiles& tiles) {
  return FindKernel(kKernels, node).translate(node, tiles);
}

// Each entry in the disk cache is keyed by its whole source, so `version` never has to change.
TENON_PROVIDER("opencl", kKernels, .version = "1", .options = kOptions,
               .option_count = std::size(kOptions), .devices = DescribeDevices, .device = &kDevice,
               .create = Create, .destroy = DestroyWith<Backend>, .start_run = StartRun,
               .finish_run = FinishRun, .compile = CompileWith<Compile>,
               .flags = TENON_SPLITS_BY_OUTPUT);

}  // namespace tenon::opencl
