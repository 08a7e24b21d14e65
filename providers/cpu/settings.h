// The CPU provider's options for one session, resolved against what the processor can do.

#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// An instruction set. TENON_DISPATCH relies on this order. The baseline is SSE2 on x86-64 and NEON
// on aarch64.
enum class Isa : uint8_t { kBaseline, kAvx2, kAvx512 };

// The type that the dot-product instruction multiplies by signed bytes. VNNI takes unsigned bytes.
// Arm's SDOT takes signed bytes, so kDotOffset (there 128) is first subtracted from an unsigned
// one.
#ifdef __aarch64__
using DotByte = int8_t;
#else
using DotByte = uint8_t;
#endif
inline constexpr int32_t kDotOffset = -std::numeric_limits<DotByte>::min();

// The sizes of one core's data caches, in four-byte words. Tiles and bands are sized from these.
// Such a size must not change the order of any sum, or results would differ between processors
// that have the same instruction set.
struct Caches {
  int64_t level1;
  int64_t level2;
};

// For the micro-kernels, which have no context.
Caches ProcessorCaches();

struct Settings {
  explicit Settings(const Options& options);

  Isa isa;
  // Whether to use the dot-product instructions for bytes: VNNI, or Arm's SDOT. This is false if
  // the processor has none for the vector width of `isa`.
  bool dot_products;
  // Whether math=int16 is asked for, and 16-bit integers are faster than float32 here.
  bool int16_math;
  bool winograd;
  bool sparse;
  Caches caches;

  // What a saved plan is made for: the instruction set, and whether it goes without dot products.
  void Describe(TenonTarget& target) const;
  std::array<TenonEntry, 2> target_options;
  // Whether the plan is for an instruction set that this processor lacks. `isa` is then another.
  bool is_for_another_processor = false;

  int64_t last_number = 0;  // Counts the inputs that the block formats have had to tell apart.
};

// The names of the instruction sets that both this build and this processor have, the best last.
std::string AvailableIsas();

inline const Settings& SettingsOf(const Context& context) { return context.provider<Settings>(); }
inline Caches CachesOf(const Context& context) { return SettingsOf(context).caches; }
inline Isa IsaOf(const Context& context) { return SettingsOf(context).isa; }

}  // namespace tenon::cpu
