#include "providers/cpu/settings.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "hwy/detect_targets.h"
#include "providers/cpu/common/processor.h"

namespace tenon::cpu {
namespace {

// The names by which a saved plan knows the instruction sets of all processors.
constexpr const char* kBaselineName = HWY_ARCH_X86_64 ? "sse2" : HWY_ARCH_ARM_A64 ? "neon" : "wasm";
constexpr const char* kAllIsas[] = {"sse2", "avx2", "avx512", "neon", "wasm"};

struct Target {
  std::string_view name;
  Isa isa;
  bool has_dot_products = false;
};

std::vector<Target> AvailableTargets() {
  const Processor& processor = ThisProcessor();
  std::vector<Target> targets;
  if (TENON_KEEPS_BASELINE) targets.push_back({"baseline", Isa::kBaseline, processor.has_arm_dot});
  if (processor.has_avx2 && (HWY_TARGETS & HWY_AVX2) != 0) {
    targets.push_back({"avx2", Isa::kAvx2, processor.has_avx_vnni});
  }
  if (processor.has_avx512 && (HWY_TARGETS & HWY_AVX3) != 0) {
    targets.push_back({"avx512", Isa::kAvx512, processor.has_avx512_vnni});
  }
  return targets;
}

// The bounds leave out caches that many cores share, and the invented sizes of some virtual
// machines.
int64_t CacheWords(int64_t bytes, int64_t usual_kilobytes) {
  const int64_t usual = usual_kilobytes << 10;
  return (bytes > 0 ? std::clamp(bytes, usual / 2, usual * 4) : usual) / 4;
}

}  // namespace

Caches ProcessorCaches() {
  const Processor& processor = ThisProcessor();
  return {CacheWords(processor.level1_bytes, 32), CacheWords(processor.level2_bytes, 512)};
}

std::string AvailableIsas() {
  std::string names;
  for (const Target& target : AvailableTargets()) {
    names += Text(names.empty() ? "" : " ", target.name);
  }
  return names;
}

Settings::Settings(const Options& options) {
  const std::vector<Target> targets = AvailableTargets();
  if (targets.empty()) {
    Fail(TENON_PROVIDER_ERROR, "this processor has none of the instruction sets of this build");
  }
  const std::string_view name = options.Get("isa", targets.back().name);
  auto target =
      std::ranges::find(targets, name == kBaselineName ? "baseline" : name, &Target::name);
  const char* const* known = std::ranges::find(kAllIsas, name == "baseline" ? kBaselineName : name);
  if (target == targets.end() && known != std::end(kAllIsas) && options.is_compile_only()) {
    is_for_another_processor = true;
    target = targets.end() - 1;
  }
  Require(target != targets.end(), "the isa \"", name,
          "\" is not available; these are: ", AvailableIsas());
  isa = target->isa;
  target_options = {{{"isa", *known}, {"dot_products", "off"}}};

  dot_products = options.Choose("dot_products", {"on", "off"}) == 0 && target->has_dot_products;
  const bool asks_for_int16 = options.Choose("math", {"float32", "int16"}) == 1;
  if (asks_for_int16 && !TENON_INT16_MATH) {
    Fail(TENON_UNSUPPORTED,
         "math=int16 is left out of this build; `tenon reduce build --math int16` ", "keeps it");
  }
  // Arm has no dot product of 16-bit integers. AVX-512 without VNNI needs two instructions, which
  // compete for the same two ports that float32 uses.
  int16_math = asks_for_int16 && HWY_ARCH_X86_64 && (isa != Isa::kAvx512 || dot_products);
  caches = ProcessorCaches();
  sparse = options.Choose("sparse", {"on", "off"}) == 0;
  winograd = options.Choose("winograd", {"on", "off"}) == 0;
}

// Weights for dot products have layouts of their own names, so only their absence needs stating.
void Settings::Describe(TenonTarget& target) const {
  target.options = target_options.data();
  target.option_count = dot_products || is_for_another_processor ? 1 : 2;
  target.needs_originals = is_for_another_processor ? 1 : 0;
}

}  // namespace tenon::cpu
