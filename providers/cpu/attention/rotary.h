// Rotary position embedding of one head of one token.

#pragma once

#include <algorithm>
#include <cstdint>

namespace tenon::cpu {

struct Rotation {
  // The elements after the pairs are copied. The rows may not overlap.
  void Apply(const float* cosines, const float* sines, const float* __restrict input,
             float* __restrict output, int64_t size) const {
    const auto rotate = [&](int64_t step, int64_t partner) {
      for (int64_t i = 0; i < pairs; ++i) {
        const float a = input[i * step];
        const float b = input[i * step + partner];
        output[i * step] = a * cosines[i] - b * sines[i];
        output[i * step + partner] = a * sines[i] + b * cosines[i];
      }
    };
    if (is_interleaved) {
      rotate(2, 1);
    } else {
      rotate(1, pairs);
    }
    std::copy(input + 2 * pairs, input + size, output + 2 * pairs);
  }

  int64_t pairs;
  bool is_interleaved;  // Otherwise the second halves of the pairs follow all the first.
};

}  // namespace tenon::cpu
