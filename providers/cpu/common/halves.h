// Vector code that converts between float32 and the two 16-bit floats, float16 and bfloat16. It
// serves weights that lose nothing in 16 bits, and so handles only finite numbers.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// Returns those of `candidates` that hold each of these numbers exactly. The result is empty if a
// number is not finite. `data` has elements of float32, float16 or bfloat16, and may be unaligned.
TypeSet ExactHalves(Isa isa, TypeSet candidates, ElementType type, const void* data, int64_t count);

// `halves` may be unaligned.
void WidenHalves(Isa isa, ElementType type, const void* halves, int64_t count, float* floats);
// `floats` may be unaligned.
void NarrowToHalves(Isa isa, ElementType type, const void* floats, int64_t count, uint16_t* halves);

}  // namespace tenon::cpu
