// Conversions between float16 and float32.

#pragma once

#include "providers/cpu/compute/strided.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

RowFunction HalfConversion(Isa isa, bool widens);

}  // namespace tenon::cpu
