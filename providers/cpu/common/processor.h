// What the processor offers. Highway can detect its instruction sets too, but only with a compiled
// library that nothing else here needs.

#pragma once

#include <cstdint>

namespace tenon::cpu {

struct Processor {
  bool has_avx2 = false;    // With FMA, F16C, BMI and BMI2.
  bool has_avx512 = false;  // With AVX2, and the extensions CD, VL, DQ and BW.
  bool has_avx_vnni = false;
  bool has_avx512_vnni = false;
  bool has_arm_dot = false;
  // The data caches of one core, or 0 if they are not known, as often on Arm and always in a
  // browser.
  int64_t level1_bytes = 0;
  int64_t level2_bytes = 0;
};

const Processor& ThisProcessor();

}  // namespace tenon::cpu
