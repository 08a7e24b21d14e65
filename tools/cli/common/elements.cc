#include "tools/cli/common/elements.h"

#include <bit>
#include <cmath>
#include <sstream>

namespace tenon::cli {
namespace {

long double FromFloat16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  long double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15) != 0 ? -size : size;
}

long double FromBfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

using Reader = long double (*)(const void* data, size_t index);

template <class T, long double (*kConvert)(T) = nullptr>
long double Read(const void* data, size_t index) {
  const T element = static_cast<const T*>(data)[index];
  if constexpr (kConvert != nullptr) return kConvert(element);
  return element;
}

template <class... Natives>
Reader ReaderOf(ElementType type) {
  Reader reader = nullptr;
  if (type == kFloat16) reader = Read<uint16_t, FromFloat16>;
  if (type == kBfloat16) reader = Read<uint16_t, FromBfloat16>;
  ((reader = type == kTypeOf<Natives> ? Read<Natives> : reader), ...);
  return reader;
}

}  // namespace

std::vector<long double> Numbers(const Value& value) {
  const Reader read = ReaderOf<float, double, bool, int8_t, int16_t, int32_t, int64_t, uint8_t,
                               uint16_t, uint32_t, uint64_t>(value.type());
  if (value.kind() != TENON_KIND_TENSOR || read == nullptr) return {};
  const void* data = value.view().data();
  std::vector<long double> numbers(value.view().count());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = read(data, i);
  return numbers;
}

std::string FormatNumber(long double number) {
  std::ostringstream text;
  const bool is_integer = number == std::trunc(number) && std::abs(number) <= 0x1p64L;
  text.precision(is_integer ? 20 : 6);
  text << number;
  return text.str();
}

std::string Description(const Value& value) {
  switch (value.kind()) {
    case TENON_KIND_TENSOR:
      return Text(value.type(), " ", value.shape());
    case TENON_KIND_SEQUENCE:
      return Text("a sequence of ", value.view().count(), " ", value.type(), " items");
    case TENON_KIND_MAP:
      return Text("a map from ", value.view().item(0).type(), " to ", value.type());
    default:
      return "an optional without a value";
  }
}

}  // namespace tenon::cli
