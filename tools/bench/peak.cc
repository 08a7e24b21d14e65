// tenon-peak measures the hardware limits of one core: its rate of multiply-adds in registers, and
// its bandwidth when reading memory.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

using Vector = float __attribute__((vector_size(64)));

// Runs `kSums` independent chains of multiply-adds, and returns a sum so that the compiler cannot
// remove the work. With AVX2, each 64-byte vector takes two registers, so fewer chains fit without
// spilling than with AVX-512.
template <int kSums>
[[gnu::always_inline]] inline float MultiplyAdd(int64_t operations, float factor) {
  Vector sums[kSums];
  for (int i = 0; i < kSums; ++i) sums[i] = Vector{} + static_cast<float>(i);
  for (; operations > 0; operations -= int64_t{kSums} * 32) {
#pragma GCC unroll 16
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (int i = 1; i < kSums; ++i) sums[0] += sums[i];
  return sums[0][0] + sums[0][8];
}

[[gnu::target("avx512f")]] float MultiplyAddWide(int64_t operations, float factor) {
  return MultiplyAdd<16>(operations, factor);
}

[[gnu::target("avx2,fma")]] float MultiplyAddNarrow(int64_t operations, float factor) {
  return MultiplyAdd<6>(operations, factor);
}

// Reads one float from each cache line, in several sequential streams at once.
float Read(const std::vector<float>& data) {
  constexpr size_t kStreams = 4;
  float sums[kStreams] = {};
  for (size_t i = 0; i < data.size() / kStreams; i += 16) {
    for (size_t j = 0; j < kStreams; ++j) sums[j] += data[j * (data.size() / kStreams) + i];
  }
  return *std::ranges::max_element(sums);
}

// Returns the best rate of 20 rounds, in billions of units per second. One call of `work` does
// `units` units.
template <class Work>
double BestRate(double units, const Work& work) {
  double best = 0;
  for (int round = 0; round < 20; ++round) {
    const auto start = std::chrono::steady_clock::now();
    [[maybe_unused]] const volatile float result = work();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, units / time.count());
  }
  return best;
}

}  // namespace

int main() {
  constexpr int64_t kOperations = 10'000'000'000;
  const volatile float factor = 0.5F;
  const auto multiply = __builtin_cpu_supports("avx512f") ? MultiplyAddWide : MultiplyAddNarrow;
  std::printf("%.0f GFLOP/s in float32\n",
              BestRate(kOperations, [&] { return multiply(kOperations, factor); }));
  const std::vector<float> data(128 << 20, float{factor});
  std::printf("%.1f GB/s from memory\n", BestRate(static_cast<double>(data.size() * sizeof(float)),
                                                  [&] { return Read(data); }));
}
