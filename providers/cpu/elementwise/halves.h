// Conversions between float16 and float32.

#pragma once

#include "providers/cpu/settings.h"
#include "providers/cpu/common/row.h"

namespace tenon::cpu {

RowFunction HalfConversion(Isa isa, bool widens);

}  // namespace tenon::cpu
