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

// One input of Combine. Everything is copied into locals, since a store of bytes may alias any
// memory.
class ScaledInput {
 public:
  HWY_INLINE ScaledInput(ByteScale scale, const Row& row, size_t operand)
      : bytes_(scale.zero),
        scale_(Splat(scale.scale)),
        data_(row.at<uint8_t>(operand)),
        repeats_(row.steps[operand] == 0),
        first_(bytes_.Repeat(data_)) {}

  template <class Lanes>
  HWY_INLINE Vector Load(int64_t i, Lanes lanes) const {
    return hn::Mul(hn::ConvertTo(Floats(), repeats_ ? first_ : bytes_.Load(data_ + i, lanes)),
                   scale_);
  }

 private:
  ByteLanes bytes_;
  Vector scale_;
  const uint8_t* data_;
  bool repeats_;
  IntVector first_;
};

void Combine(bool multiplies, const std::array<ByteScale, 3>& operands, const Row& row) {
  const ScaledInput left(operands[1], row, 1);
  const ScaledInput right(operands[2], row, 2);
  const ByteLanes bytes(operands[0].zero);
  const Vector scale = Splat(operands[0].scale);
  auto* output = row.at<uint8_t>(0);
  ForEachVector(row.count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const Vector a = left.Load(i, lanes);
    const Vector b = right.Load(i, lanes);
    bytes.Store(hn::Div(multiplies ? hn::Mul(a, b) : hn::Add(a, b), scale), output + i, lanes);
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
