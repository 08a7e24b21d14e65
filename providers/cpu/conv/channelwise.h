// Vector code for sliding windows that treat each channel separately, as pools do. The images have
// their channels last, and each function computes one WindowSpan.

#pragma once

#include <cstdint>

#include "providers/cpu/conv/window_spans.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

struct Images {
  const float* input;
  float* output;
  int64_t channels;
};

void MaxPoolSpan(Isa isa, const Images& images, const WindowSpan& span);
void SumPoolSpan(Isa isa, const Images& images, const WindowSpan& span, float scale);

}  // namespace tenon::cpu
