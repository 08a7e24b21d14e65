#include "providers/dnnl/host/elements.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

namespace tenon::onednn {
namespace {

// The largest exponent field of some floats, which are read as 16-bit words. The masks select the
// exponent bits of the even and the odd words. Every processor has a vector maximum of 16-bit
// integers, and the exponent of a NaN or an infinity is above that of every finite number.
int LargestExponent(const std::byte* data, int64_t words, int16_t even_mask, int16_t odd_mask) {
  constexpr int64_t kLanes = 32;
  int16_t masks[kLanes];
  int16_t largest[kLanes] = {};
  for (int64_t lane = 0; lane < kLanes; ++lane) masks[lane] = lane % 2 == 0 ? even_mask : odd_mask;
  const auto add = [&](int64_t first, int64_t count) {
    for (int64_t lane = 0; lane < count; ++lane) {
      int16_t word = 0;
      std::memcpy(&word, data + (first + lane) * sizeof(word), sizeof(word));
      largest[lane] = std::max(largest[lane], static_cast<int16_t>(word & masks[lane]));
    }
  };
  for (int64_t first = 0; first + kLanes <= words; first += kLanes) add(first, kLanes);
  add(words - words % kLanes, words % kLanes);
  return std::ranges::max(largest);
}

template <class Function>
void Combine(const Context& context, std::span<const float> a, std::span<const float> b, float* y,
             const Function& function) {
  ForEachBlock(context, std::ssize(a), 1, [&](int64_t begin, int64_t end) {
    if (b.size() == 1) {
      std::transform(&a[begin], a.data() + end, y + begin,
                     [&, only = b[0]](float x) { return function(x, only); });
    } else {
      std::transform(&a[begin], a.data() + end, &b[begin], y + begin, function);
    }
  });
}

}  // namespace

double MagnitudeBound(const Context& context, const void* data, size_t bytes, DataType type) {
  const bool is_half = type == DataType::f16;
  const int16_t mask = is_half ? 0x7C00 : 0x7F80;
  std::atomic<int> largest = 0;
  // Each block starts at an even word, so no float32 is split between two blocks.
  ForEachBlock(context, static_cast<int64_t>(bytes / 2), 1, [&](int64_t begin, int64_t end) {
    const int own = LargestExponent(static_cast<const std::byte*>(data) + 2 * begin, end - begin,
                                    type == DataType::f32 ? int16_t{0} : mask, mask);
    for (int seen = largest; seen < own && !largest.compare_exchange_weak(seen, own);) {
    }
  });
  if (largest == mask) return HUGE_VAL;
  return std::ldexp(2.0, is_half ? (largest >> 10) - 15 : (largest >> 7) - 127);
}

void RepairElements(const Context& context, const Definition& definition, std::span<const float> x,
                    float* y) {
  // Each chunk is first tested as a whole, in a loop that the compiler vectorizes.
  constexpr int64_t kChunk = 256;
  const Range trusted = definition.trusted;
  ForEachBlock(context, std::ssize(x), 1, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kChunk) {
      const int64_t last = std::min(first + kChunk, end);
      int inside = 0;
      for (int64_t i = first; i < last; ++i) {
        inside += static_cast<int>(x[i] >= trusted.low) & static_cast<int>(x[i] <= trusted.high);
      }
      if (inside == last - first) continue;
      for (int64_t i = first; i < last; ++i) {
        if (trusted.contains(x[i])) continue;
        y[i] = definition.function(x[i], definition.alpha, definition.beta);
      }
    }
  });
}

void CombineElements(const Context& context, Combination kind, std::span<const float> a,
                     std::span<const float> b, float* y) {
  const auto with = [&](const auto& function) { Combine(context, a, b, y, function); };
  switch (kind) {
    case Combination::kMax:
      return with([](float p, float q) { return std::isnan(q) ? q : std::max(p, q); });
    case Combination::kMin:
      return with([](float p, float q) { return std::isnan(q) ? q : std::min(p, q); });
    case Combination::kAtLeast:
      return with([](float x, float low) { return std::max(x, low); });
    case Combination::kAtMost:
      return with([](float x, float high) { return std::min(x, high); });
    case Combination::kPRelu:
      return with([](float x, float slope) { return x >= 0 ? x : x * slope; });
  }
}

}  // namespace tenon::onednn
