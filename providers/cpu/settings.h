// What one session has chosen for the CPU provider.

#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// In the order of TENON_DISPATCH. The baseline is SSE2 on x86-64 and NEON on aarch64.
enum class Isa : uint8_t { kBaseline, kAvx2, kAvx512 };

// What a dot product multiplies signed bytes with. VNNI takes unsigned ones. Arm takes signed ones,
// so there an unsigned byte is given less kDotOffset.
#ifdef __aarch64__
using DotByte = int8_t;
#else
using DotByte = uint8_t;
#endif
inline constexpr int32_t kDotOffset = -std::numeric_limits<DotByte>::min();

struct Settings {
  explicit Settings(const Options& options);

  Isa isa;
  // Of bytes: VNNI, or Arm's. False if the processor has none for vectors of this width.
  bool dot_products;
  bool winograd;
  bool sparse;
};

// The names of the instruction sets that both this build and this processor have, the best last.
std::string AvailableIsas();

inline const Settings& SettingsOf(const Context& context) { return context.provider<Settings>(); }
inline Isa IsaOf(const Context& context) { return SettingsOf(context).isa; }

}  // namespace tenon::cpu
