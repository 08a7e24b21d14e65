// What one session has chosen for the CPU provider.

#pragma once

#include <cstdint>
#include <string>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// In the order of TENON_DISPATCH. The baseline is SSE2 on x86-64 and NEON on aarch64.
enum class Isa : uint8_t { kBaseline, kAvx2, kAvx512 };

struct Settings {
  explicit Settings(const Options& options);

  Isa isa;
  bool vnni;  // Whether to use it, and whether the processor has it for vectors of this width.
  bool winograd;
};

// The names of the instruction sets that both this build and this processor have, the best last.
std::string AvailableIsas();

inline const Settings& SettingsOf(const Context& context) { return context.provider<Settings>(); }
inline Isa IsaOf(const Context& context) { return SettingsOf(context).isa; }

}  // namespace tenon::cpu
