#include "providers/cpu/common/processor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#include <unistd.h>
#endif

#include <initializer_list>

namespace tenon::cpu {
namespace {

#if defined(__x86_64__)

struct CpuidLeaf {
  // All are zero if the processor has no such leaf.
  CpuidLeaf(unsigned leaf, unsigned part) { __get_cpuid_count(leaf, part, &eax, &ebx, &ecx, &edx); }

  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

bool HasBits(unsigned word, unsigned bits) { return (word & bits) == bits; }

// Intel lists its caches in leaf 4, and AMD lists its own in the same form in leaf 0x8000001D.
int64_t DataCacheBytes(unsigned level) {
  constexpr unsigned kInstructions = 2;
  for (const unsigned leaf : {4U, 0x8000'001DU}) {
    for (unsigned index = 0; index < 4; ++index) {
      const CpuidLeaf cache(leaf, index);
      if ((cache.eax & 31) == kInstructions || (cache.eax >> 5 & 7) != level) continue;
      // The ways, the partitions, the bytes of a line and the sets are each given less one.
      return int64_t{(cache.ebx >> 22) + 1} * ((cache.ebx >> 12 & 1023) + 1) *
             ((cache.ebx & 4095) + 1) * (int64_t{cache.ecx} + 1);
    }
  }
  return 0;
}

[[gnu::target("xsave")]] unsigned SavedRegisters() { return __builtin_ia32_xgetbv(0); }

Processor AskProcessor() {
  // The registers that the operating system must save for a thread, as bits of XCR0.
  constexpr unsigned kAvxState = 0x06;
  constexpr unsigned kAvx512State = 0xE6;
  const CpuidLeaf basic(1, 0);
  const CpuidLeaf extended(7, 0);
  const unsigned saved = HasBits(basic.ecx, bit_OSXSAVE) ? SavedRegisters() : 0;
  const bool has_avx2 = HasBits(saved, kAvxState) && HasBits(basic.ecx, bit_FMA | bit_F16C) &&
                        HasBits(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2);
  constexpr unsigned kAvx512 =
      bit_AVX512F | bit_AVX512CD | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW;
  return {.has_avx2 = has_avx2,
          .has_avx512 = has_avx2 && HasBits(saved, kAvx512State) && HasBits(extended.ebx, kAvx512),
          .has_avx_vnni = extended.eax >= 1 && HasBits(CpuidLeaf(7, 1).eax, bit_AVXVNNI),
          .has_avx512_vnni = HasBits(extended.ecx, bit_AVX512VNNI),
          .level1_bytes = DataCacheBytes(1),
          .level2_bytes = DataCacheBytes(2)};
}

#elif defined(__aarch64__)

Processor AskProcessor() {
  return {.has_arm_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0,
          .level1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE),
          .level2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE)};
}

#else

Processor AskProcessor() { return {}; }

#endif

}  // namespace

const Processor& ThisProcessor() {
  static const Processor kProcessor = AskProcessor();
  return kProcessor;
}

}  // namespace tenon::cpu
