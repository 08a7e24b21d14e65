#include "providers/cpu/common/number_formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/dispatch.h"

namespace tenon::cpu {
namespace {

constexpr TypeSet kSignedIntegers = {kInt2, kInt4, kInt8, kInt16, kInt32, kInt64};
constexpr TypeSet kAllIntegers =
    kSignedIntegers | TypeSet{kUint2, kUint4, kUint8, kUint16, kUint32, kUint64};

// A floating-point format of at most 16 bits, with a sign, an exponent and a fraction. A "code" is
// the bit pattern without the sign, and `largest` is the code of the largest finite number.
struct SmallFloat {
  enum Special : uint8_t {
    kInfinity,  // The code after `largest` is infinity, and higher codes are NaN.
    kOnlyNan,   // The code after `largest` is NaN, and there is no infinity.
    kMinusZeroIsNan,
    kNone,
  };

  int fraction_bits;
  int bias;
  uint32_t largest;
  Special special;
};

SmallFloat FormatOf(ElementType type) {
  switch (type) {
    case kFloat16:
      return {10, 15, 0x7bff, SmallFloat::kInfinity};
    case kBfloat16:
      return {7, 127, 0x7f7f, SmallFloat::kInfinity};
    case kFloat8E4M3Fn:
      return {3, 7, 0x7e, SmallFloat::kOnlyNan};
    case kFloat8E4M3Fnuz:
      return {3, 8, 0x7f, SmallFloat::kMinusZeroIsNan};
    case kFloat8E5M2:
      return {2, 15, 0x7b, SmallFloat::kInfinity};
    case kFloat8E5M2Fnuz:
      return {2, 16, 0x7f, SmallFloat::kMinusZeroIsNan};
    case kFloat4E2M1:
      return {1, 1, 0x7, SmallFloat::kNone};
    case kFloat6E2M3:
      return {3, 1, 0x1f, SmallFloat::kNone};
    case kFloat6E3M2:
      return {2, 3, 0x1f, SmallFloat::kNone};
    default:
      Fail(TENON_UNSUPPORTED, type, " is not a type of real numbers");
  }
}

double Decode(ElementType type, uint32_t bits) {
  const auto [fraction_bits, bias, largest, special] = FormatOf(type);
  const uint32_t sign = 1U << (Bits(type) - 1);
  const uint32_t code = bits & ~sign;
  if (special == SmallFloat::kMinusZeroIsNan && bits == sign) return NAN;
  const int exponent = std::max(static_cast<int>(code >> fraction_bits), 1);
  double size =
      std::ldexp(code - ((exponent - 1) << fraction_bits), exponent - bias - fraction_bits);
  if (code > largest) {
    size = special == SmallFloat::kInfinity && code == largest + 1 ? INFINITY : NAN;
  }
  return (bits & sign) != 0 ? -size : size;
}

uint32_t Encode(ElementType type, double value, bool saturates) {
  const auto [fraction_bits, bias, largest, special] = FormatOf(type);
  const uint32_t sign_bit = 1U << (Bits(type) - 1);
  const uint32_t sign = std::signbit(value) ? sign_bit : 0;
  if (std::isnan(value)) {
    if (special == SmallFloat::kMinusZeroIsNan || special == SmallFloat::kNone) return sign_bit;
    return sign | (largest + 1) | (1U << (fraction_bits - 1));
  }
  // Rounding the fraction up may carry into the exponent. Adding the two fields handles that carry.
  const double size = std::min(std::abs(value), 0x1p200);
  const int exponent = std::max(size == 0 ? 0 : std::ilogb(size) + bias, 1);
  const auto code =
      static_cast<uint32_t>(((exponent - 1) << fraction_bits) +
                            std::nearbyint(std::ldexp(size, fraction_bits + bias - exponent)));
  if (code == 0 && special == SmallFloat::kMinusZeroIsNan) return 0;
  if (code <= largest) return sign | code;
  if ((saturates && Bits(type) == 8) || special == SmallFloat::kNone) return sign | largest;
  return special == SmallFloat::kMinusZeroIsNan ? sign_bit : sign | (largest + 1);
}

// float8e8m0 has only powers of two, and no sign.
uint32_t EncodePower(double value, Rounding rounding) {
  constexpr int kNan = 0xff;
  if (std::isnan(value)) return kNan;
  int exponent = 0;
  const double fraction = 2 * std::frexp(std::clamp(std::abs(value), 0x1p-200, 0x1p200), &exponent);
  const bool goes_up = rounding.direction == Rounding::kUp
                           ? fraction > 1
                           : rounding.direction == Rounding::kNearest && fraction >= 1.5;
  const int code = exponent + 126 + (goes_up ? 1 : 0);
  return rounding.saturates ? std::clamp(code, 0, kNan - 1) : code < 0 || code > kNan ? kNan : code;
}

uint64_t LoadBits(const void* data, size_t bits, int64_t index) {
  const uint8_t* first = static_cast<const uint8_t*>(data) + index * bits / 8;
  if (bits < 8) {
    const size_t shift = index * bits % 8;
    const unsigned next = shift + bits > 8 ? first[1] : 0;  // A 6-bit element may span two bytes.
    return (*first | next << 8) >> shift & ((1U << bits) - 1);
  }
  uint64_t element = 0;
  DispatchSize(bits / 8, [&]<class Element> {
    std::memcpy(&element, first, std::min(sizeof(Element), sizeof(element)));
  });
  return element;
}

void StoreBits(void* data, size_t bits, int64_t index, uint64_t element) {
  uint8_t* first = static_cast<uint8_t*>(data) + index * bits / 8;
  if (bits < 8) {
    const size_t shift = index * bits % 8;
    const uint64_t placed = (element & ((1U << bits) - 1)) << shift;
    *first = static_cast<uint8_t>((shift == 0 ? 0 : *first) | placed);
    if (shift + bits > 8) first[1] = static_cast<uint8_t>(placed >> 8);
    return;
  }
  DispatchSize(bits / 8, [&]<class Element> {
    std::memcpy(first, &element, std::min(sizeof(Element), sizeof(element)));
  });
}

}  // namespace

Rounding Rounding::Of(const Attributes& attributes) {
  return {attributes.Flag("saturate"),
          static_cast<Direction>(attributes.Choose("round_mode", {"up", "down", "nearest"}))};
}

bool IsInteger(ElementType type) { return kAllIntegers.contains(type); }

double LoadNumber(ElementType type, const void* data, int64_t index) {
  const size_t bits = Bits(type);
  const uint64_t element = LoadBits(data, bits, index);
  if (type == kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(element));
  if (type == kFloat64) return std::bit_cast<double>(element);
  if (kSignedIntegers.contains(type)) {
    return static_cast<double>(static_cast<int64_t>(element << (64 - bits)) >> (64 - bits));
  }
  if (IsInteger(type) || type == kBool) return static_cast<double>(element);
  if (type == kFloat8E8M0) {
    return element == 0xff ? NAN : std::ldexp(1.0, static_cast<int>(element) - 127);
  }
  return Decode(type, static_cast<uint32_t>(element));
}

void StoreNumber(ElementType type, void* data, int64_t index, double value, Rounding rounding) {
  const auto element = [&]() -> uint64_t {
    if (type == kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
    if (type == kFloat64) return std::bit_cast<uint64_t>(value);
    if (type == kBool) return value != 0 ? 1 : 0;
    if (type == kUint64) return ConvertNumber<uint64_t>(value);
    if (IsInteger(type)) return ConvertNumber<int64_t>(value);
    return type == kFloat8E8M0 ? EncodePower(value, rounding)
                               : Encode(type, value, rounding.saturates);
  };
  StoreBits(data, Bits(type), index, element());
}

void StoreRounded(ElementType type, void* data, int64_t index, double value, Rounding rounding) {
  if (IsInteger(type)) {
    const bool is_signed = kSignedIntegers.contains(type);
    const double end = std::ldexp(is_signed ? 0.5 : 1, static_cast<int>(Bits(type)));
    value = std::clamp(std::nearbyint(value), is_signed ? -end : 0, end - 1);
  }
  StoreNumber(type, data, index, value, rounding);
}

}  // namespace tenon::cpu
