#include "providers/cpu/quantize/quantize_bytes.h"

#include <cstdint>

#include "providers/cpu/common/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/quantize/quantize_bytes_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/quantize/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

void Quantize(ByteScale to, const float* input, uint8_t* output, int64_t count) {
  const ByteLanes bytes(to.zero);
  const Vector scale = Splat(to.scale);
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    PrefetchStream(input + i);
    bytes.Store(hn::Div(lanes.Load(input + i), scale), output + i, lanes);
  });
}

void Dequantize(ByteScale from, const uint8_t* input, float* output, int64_t count) {
  const ByteLanes bytes(from.zero);
  const Vector scale = Splat(from.scale);
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    PrefetchStream(output + i);
    lanes.Store(hn::Mul(hn::ConvertTo(Floats(), bytes.Load(input + i, lanes)), scale), output + i);
  });
}

void Combine(bool multiplies, std::array<ByteScale, 3> operands, Row row) {
  const ByteLanes bytes[] = {ByteLanes(operands[0].zero), ByteLanes(operands[1].zero),
                             ByteLanes(operands[2].zero)};
  ForEachVector(row.count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const auto load = [&](size_t k) TENON_INLINE_LAMBDA {
      const uint8_t* first = row.at<uint8_t>(k);
      const IntVector steps =
          row.steps[k] == 0 ? bytes[k].Repeat(first) : bytes[k].Load(first + i, lanes);
      return hn::Mul(hn::ConvertTo(Floats(), steps), Splat(operands[k].scale));
    };
    PrefetchStream(row.at<uint8_t>(0) + i);
    const Vector result = multiplies ? hn::Mul(load(1), load(2)) : hn::Add(load(1), load(2));
    bytes[0].Store(hn::Div(result, Splat(operands[0].scale)), row.at<uint8_t>(0) + i, lanes);
  });
}

std::pair<float, float> Range(const float* input, int64_t count) {
  Vector least = Splat(0);
  Vector greatest = least;
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    PrefetchStream(input + i);
    least = AtMost(least, lanes.Load(input + i));
    greatest = AtLeast(greatest, lanes.Load(input + i));
  });
  return {hn::ReduceMin(Floats(), least), hn::ReduceMax(Floats(), greatest)};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void QuantizeBytes(Isa isa, ByteScale to, const float* input, uint8_t* output, int64_t count) {
  TENON_DISPATCH(isa, Quantize)(to, input, output, count);
}

void DequantizeBytes(Isa isa, ByteScale from, const uint8_t* input, float* output, int64_t count) {
  TENON_DISPATCH(isa, Dequantize)(from, input, output, count);
}

void CombineBytes(Isa isa, bool multiplies, const std::array<ByteScale, 3>& operands,
                  const Row& row) {
  TENON_DISPATCH(isa, Combine)(multiplies, operands, row);
}

std::pair<float, float> RangeWithZero(Isa isa, const float* input, int64_t count) {
  return TENON_DISPATCH(isa, Range)(input, count);
}

}  // namespace tenon::cpu
#endif
