// Cast and CastLike: conversions between element types, including to and from strings.

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "hwy/base.h"
#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

template <class T>
bool ParseWhole(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

#ifdef __EMSCRIPTEN__
// Its std::from_chars reads no floats. It has no locales either, so strtod is safe to use.
bool ParseWhole(std::string_view text, double& number) {
  if (text.empty() || text.find_first_of("xX\t\n\v\f\r") != std::string_view::npos) return false;
  const std::string copy(text);
  char* end = nullptr;
  errno = 0;
  number = std::strtod(copy.c_str(), &end);
  const bool is_out_of_range = errno == ERANGE && (number == 0 || std::isinf(number));
  return !is_out_of_range && end == copy.c_str() + copy.size();
}
#endif

// By default to_chars chooses the shorter notation, which for 100000 is 1e+05. This function writes
// no exponent in the same range of magnitudes as ONNX Runtime.
template <class T>
char* WriteNumber(char* first, char* last, T number) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::abs(number) >= static_cast<T>(1e-4) && std::abs(number) < 1e8) {
      return std::to_chars(first, last, number, std::chars_format::fixed).ptr;
    }
  }
  return std::to_chars(first, last, number).ptr;
}

std::string_view TrimNumber(std::string_view text) {
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text.substr(std::min(text.find_first_not_of(" +"), text.size()));
}

// Writes the fewest digits that read back as the same number, or else NaN, INF or -INF. Only a very
// large or very small number gets an exponent.
void FormatNumbers(const Context& context, TensorView numbers, TensorView strings) {
  constexpr int64_t kLongest = 32;
  char* next = context.Scratch<char>(numbers.count() * kLongest);
  const auto write = [&](auto number) {
    const char* start = next;
    next = WriteNumber(next, next + kLongest, number);
    return std::string_view(start, next);
  };
  const auto format = [&](int64_t i) -> std::string_view {
    if (numbers.type() == kInt64) return write(numbers.As<const int64_t>()[i]);
    if (numbers.type() == kUint64) return write(numbers.As<const uint64_t>()[i]);
    const double number = LoadNumber(numbers, i);
    if (IsInteger(numbers.type())) return write(static_cast<int64_t>(number));
    if (!std::isfinite(number)) return std::isnan(number) ? "NaN" : number > 0 ? "INF" : "-INF";
    return numbers.type() == kFloat64 ? write(number) : write(static_cast<float>(number));
  };
  int64_t i = 0;
  for (TenonString& element : strings.As<TenonString>()) {
    const std::string_view text = format(i++);
    element = {text.data(), text.size()};
  }
}

// Refuses a string that is not a number.
void ParseNumbers(TensorView strings, TensorView numbers, Rounding rounding) {
  for (int64_t i = 0; i < strings.count(); ++i) {
    const std::string_view text = TrimNumber(View(strings.As<const TenonString>()[i]));
    if (numbers.type() == kInt64 && ParseWhole(text, numbers.As<int64_t>()[i])) continue;
    if (numbers.type() == kUint64 && ParseWhole(text, numbers.As<uint64_t>()[i])) continue;
    double number = 0;
    Require(ParseWhole(text, number), "\"", text, "\" is no number, or is out of range");
    StoreNumber(numbers.type(), numbers.data(), i, number, rounding);
  }
}

// To a bool, or to an integer of either sign, or to a float.
template <class To>
struct Convert {
  template <class From>
  To operator()(From value) const {
    return ConvertNumber<To>(value);
  }
  // Every instruction set converts vectors of floats to int32.
  template <std::floating_point From>
  static bool IsEasy(From value)
    requires(std::is_integral_v<To> && !std::is_same_v<To, bool>)
  {
    return (std::abs(value) < 0x1p31F) & (!std::is_same_v<To, uint64_t> || value > -1);
  }
  template <class From>
  static To Easy(From value) {
    return static_cast<To>(static_cast<int32_t>(value));
  }
};

constexpr auto kWidenFloat16 = [](uint16_t bits) {
  return hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(bits));
};
constexpr auto kWidenBfloat16 = [](uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
};
constexpr auto kNarrowToFloat16 = [](auto x) {
  return hwy::BitCastScalar<uint16_t>(hwy::F16FromF64(x));
};
constexpr auto kNarrowToBfloat16 = []<class T>(T x) {
  if constexpr (std::is_same_v<T, float>) return hwy::BitCastScalar<uint16_t>(hwy::BF16FromF32(x));
  return hwy::BitCastScalar<uint16_t>(hwy::BF16FromF64(x));
};

constexpr TypeSet kSources = kOnnxCastTypes | kOnnxCastLikeTypes;
constexpr TypeSet kResults =
    (kReals | kStrings) & (kOnnxCastKept.second | kOnnxCastLikeKept.second);
// These types have vector code. All others are converted through double, one element at a time.
constexpr TypeSet kCommonTypes = kNumbers | kBools | kHalves;
constexpr bool kHasRareTypes = ((kSources | kResults) & kCommonTypes) != (kSources | kResults);

// A 16-bit float is read as a float32, and made from one of these.
constexpr TypeSet kMiddles = ((kSources | kResults) & kHalves) == TypeSet{} ? TypeSet{} : kFloats;

RowFunction NumberConversion(const Context& context, ElementType from, ElementType to) {
  RowFunction function = nullptr;
  Dispatch<(kSources | kMiddles) & (kNumbers | kBools)>(from, [&]<class From> {
    Dispatch<(kResults | kMiddles) & (kNumbers | kBools)>(to, [&]<class To> {
      // Only a float that is out of range makes the sign of the result's type matter, in 64 bits.
      constexpr bool kIsSignless =
          !std::is_same_v<To, bool> && (std::is_integral_v<From> || sizeof(To) < 8);
      using Result = std::conditional_t<kIsSignless, Signless<To>, To>;
      function = VectorRow<Convert<Result>, Plain<From>>(context);
    });
  });
  return function;
}

// The baseline takes scalar loops for float16, since SSE2 has no instructions that convert it.
RowFunction Widening(const Context& context, ElementType half) {
  if (half == kBfloat16) return VectorRow<decltype(kWidenBfloat16), uint16_t>(context);
  if (IsaOf(context) == Isa::kBaseline) return ApplyToRow<decltype(kWidenFloat16), uint16_t>;
  return HalfConversion(IsaOf(context), /*widens=*/true);
}

RowFunction Narrowing(const Context& context, ElementType from, ElementType half) {
  if (from == kFloat64) {
    return half == kFloat16 ? ApplyToRow<decltype(kNarrowToFloat16), double>
                            : ApplyToRow<decltype(kNarrowToBfloat16), double>;
  }
  if (half == kBfloat16) return VectorRow<decltype(kNarrowToBfloat16), float>(context);
  if (IsaOf(context) == Isa::kBaseline) return ApplyToRow<decltype(kNarrowToFloat16), float>;
  return HalfConversion(IsaOf(context), /*widens=*/false);
}

void CastRareTypes(const KernelContext& context) {
  const TensorView input = context.input(0);
  const TensorView output = context.output(0);
  const Rounding rounding = Rounding::Of(context.attributes());
  if (input.type() == output.type()) {
    std::memcpy(output.data(), input.data(), input.bytes());
  } else if (input.type() == kString) {
    ParseNumbers(input, output, rounding);
  } else if (output.type() == kString) {
    FormatNumbers(context, input, output);
  } else {
    // ONNX leaves the conversion of an out-of-range float undefined. For integer types smaller than
    // a byte, its test cases expect a wrapped number up to opset 25, and 0 from opset 28 on.
    const bool wraps = context.opset() < 28 || IsInteger(input.type()) ||
                       !IsInteger(output.type()) || Bits(output.type()) >= 8;
    // Threads take elements in groups of four, so that no two threads write to the same byte.
    ParallelRanges(context, CeilDiv(input.count(), 4), 64, [&](int64_t begin, int64_t end) {
      for (int64_t i = 4 * begin, last = std::min(4 * end, input.count()); i < last; ++i) {
        const double number = LoadNumber(input, i);
        const bool keeps = wraps || RoundedTo(output.type(), number) == std::trunc(number);
        StoreNumber(output.type(), output.data(), i, keeps ? number : 0, rounding);
      }
    });
  }
}

}  // namespace

void CheckCast(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!kResults.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

Kernel MakeCast(PrepareContext& context) {
  const ElementType from = context.input(0).type();
  const ElementType to = context.output(0).type();
  if (kHasRareTypes && (!kCommonTypes.contains(from) || !kCommonTypes.contains(to))) {
    return {CastRareTypes};
  }
  if constexpr (kMiddles == TypeSet{}) {
    return ElementwiseKernel(1, NumberConversion(context, from, to));
  }
  Program program;
  Program::Source value = Program::Input(0);
  ElementType type = from;
  if (kHalves.contains(from)) {
    value = program.Add(Widening(context, from), {value});
    type = kFloat32;
  }
  // Rounding twice could give another result, so a number that float32 may not hold goes to
  // float64.
  const ElementType middle = type == kFloat32 || Bits(type) <= 16 ? kFloat32 : kFloat64;
  const ElementType wide = kHalves.contains(to) ? middle : to;
  if (type != wide || from == to) {
    value = program.Add(NumberConversion(context, type, wide), {value});
  }
  if (kHalves.contains(to)) program.Add(Narrowing(context, wide, to), {value});
  return std::move(program).AsKernel();
}

}  // namespace tenon::cpu
