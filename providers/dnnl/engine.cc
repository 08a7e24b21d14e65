#include "providers/dnnl/engine.h"

#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "providers/dnnl/plan/selection.h"
#include "providers/dnnl/threads.h"

namespace tenon::onednn {
namespace {

using Kind = dnnl::engine::kind;

std::optional<size_t> Number(std::string_view text) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

dnnl::engine Open(std::string_view device) {
  if (device == "cpu") return {Kind::cpu, 0};
  const std::optional<size_t> index = device == "gpu"              ? 0
                                      : device.starts_with("gpu.") ? Number(device.substr(4))
                                                                   : std::nullopt;
  if (!index) Fail(TENON_INVALID_ARGUMENT, "device is cpu, gpu or gpu.N, not \"", device, "\"");
  if (dnnl::version()->gpu_runtime != DNNL_RUNTIME_OCL) {
    Fail(TENON_UNSUPPORTED,
         "this oneDNN has no GPU runtime for OpenCL. To get one, configure Tenon with "
         "-DTENON_DNNL_SOURCE=<URL or folder of oneDNN's sources> -DTENON_DNNL_GPU_RUNTIME=ocl");
  }
  const size_t count = dnnl::engine::get_count(Kind::gpu);
  if (*index >= count) {
    Fail(TENON_UNSUPPORTED, "there is no GPU ", *index, ": oneDNN finds ", count,
         " through OpenCL, where it supports only Intel's");
  }
  return {Kind::gpu, *index};
}

// Whether the device computes in a 16-bit float type. oneDNN also emulates these types, so the test
// is whether it has a tuned kernel for a matrix product.
bool IsNative(const dnnl::engine& engine, ElementType type) {
  const Layout matrix = Plain(Dims{64, 64}, DataTypeOf(type));
  return SpeedOf(dnnl::matmul::primitive_desc(engine, matrix, matrix, matrix, {},
                                              /*allow_empty=*/true)) == Speed::kTuned;
}

// Plans hold their own primitives, so oneDNN's process-wide primitive cache only has to catch
// repeats within one plan. At its default capacity, that cache would keep hundreds of megabytes of
// generated code for shapes that are no longer in use.
void ShrinkPrimitiveCache() {
  constexpr int kDefault = 1024;
  if (dnnl::get_primitive_cache_capacity() == kDefault) dnnl::set_primitive_cache_capacity(128);
}

}  // namespace

Engine::Engine(const Options& options) : engine_(Open(options.Get("device", "cpu"))) {
  ShrinkPrimitiveCache();
  for (const ElementType type : {kFloat16, kBfloat16}) {
    if (!IsNative(engine_, type)) emulated_types_ = emulated_types_ | TypeSet{type};
  }
  uses_bf16_math_ = options.Choose("math", {"strict", "bf16"}) == 1 && Has(kBfloat16);
  uses_host_memory_ =
      options.Choose("memory", {"host", "engine"}) == 0 && engine_.get_kind() == Kind::cpu;
  const std::string_view shapes = options.Get("shapes", "16");
  shape_capacity_ = Number(shapes).value_or(0);
  Require(shape_capacity_ > 0, "shapes is a positive number, not \"", shapes, "\"");
}

bool Engine::has_exact_int8_sums() const {
#ifdef __x86_64__
  const auto has = [](dnnl_cpu_isa_t isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; };
  return engine_.get_kind() == Kind::gpu || has(dnnl_cpu_isa_avx2_vnni) ||
         has(dnnl_cpu_isa_avx512_core_vnni);
#else
  return true;
#endif
}

dnnl::memory Engine::Allocate(size_t bytes) const {
  return {Plain(Dims{static_cast<int64_t>(bytes)}, DataType::u8), engine_};
}

dnnl::memory Engine::Upload(const void* source, size_t bytes) const {
  dnnl::memory memory = Allocate(bytes);
  if (bytes == 0) return memory;
  void* mapped = memory.map_data();
  std::memcpy(mapped, source, bytes);
  memory.unmap_data(mapped);
  return memory;
}

void Engine::Download(const dnnl::memory& memory, void* target) {
  void* mapped = memory.map_data();
  std::memcpy(target, mapped, memory.get_desc().get_size());
  memory.unmap_data(mapped);
}

const char* Devices() {
  static const std::string kDevices = [] {
    const dnnl::version_t& version = *dnnl::version();
    std::string lines = Text("cpu: this processor, with oneDNN ", version.major, ".", version.minor,
                             ".", version.patch, " on ", ThreadsInUse());
    for (size_t i = 0; i < dnnl::engine::get_count(Kind::gpu); ++i) lines += Text("\ngpu.", i);
    return lines;
  }();
  return kDevices.c_str();
}

}  // namespace tenon::onednn
