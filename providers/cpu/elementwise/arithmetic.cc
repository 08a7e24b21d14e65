// Broadcasting arithmetic. Integers wrap around.

#include <cmath>
#include <type_traits>
#include <utility>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr auto kAdd = []<class T>(T a, T b) { return static_cast<T>(a + b); };
constexpr auto kDivideFloats = [](auto a, auto b) { return a / b; };

// Returns whether the divisor is -1, and refuses zero. Dividing the lowest integer by -1 would
// trap, as would dividing by zero.
template <class T>
bool IsMinusOne(T divisor) {
  Require(divisor != 0, "an integer is divided by zero");
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

// Unlike &&, this has no branch that could keep a loop from being vectorized.
inline bool AllHold(bool a, bool b, bool c) { return (int{a} & int{b} & int{c}) != 0; }

// No processor divides vectors of integers. But the float64 quotient of two integers below 2^31 is
// precise enough to truncate to their own quotient.
struct DivideIntegers {
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(IsMinusOne(b) ? -a : a / b);
  }
  template <class T>
  static bool IsEasy(T a, T b) {
    constexpr uint64_t kLargest = INT32_MAX;
    const auto is_small = [](T x) {
      if constexpr (sizeof(T) < 4) return true;
      using Bits = Signless<T>;
      return std::is_signed_v<T> ? static_cast<Bits>(x + kLargest) <= 2 * kLargest
                                 : static_cast<Bits>(x) <= kLargest;
    };
    return AllHold(b != 0, is_small(a), is_small(b));
  }
  template <class T>
  static T Easy(T a, T b) {
    const auto exact = [](T x) { return static_cast<double>(static_cast<int32_t>(x)); };
    return static_cast<T>(static_cast<int32_t>(exact(a) / exact(b)));
  }
};

// The result has the sign of the dividend, as in C. For float32, a small quotient and its product
// with the divisor are both exact in float64.
struct Remainder {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(IsMinusOne(b) ? 0 : a % b);
    } else {
      return std::fmod(a, b);
    }
  }
  template <class T>
  static bool IsEasy(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return DivideIntegers::IsEasy(a, b);
    } else {
      return AllHold(std::is_same_v<T, float>, std::abs(a) < std::abs(b) * 0x1p24F,
                     std::isfinite(b));
    }
  }
  template <class T>
  static T Easy(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(a - DivideIntegers::Easy(a, b) * b);
    } else {
      const double quotient = static_cast<int32_t>(double{a} / b);
      return std::copysign(static_cast<T>(a - quotient * b), a);
    }
  }
};

// Turns a remainder into one that has the sign of the divisor, as in Python.
constexpr auto kFollowDivisor = []<class T>(T rest, T b) {
  T zero = 0;
  if constexpr (std::is_floating_point_v<T>) zero = std::copysign(zero, b);
  return rest == 0 ? zero : (rest > 0) != (b > 0) ? static_cast<T>(rest + b) : rest;
};

// Combines any number of inputs from left to right. A lone input is combined with `neutral`.
Program::Source CombineInputs(const Context& context, Program& program, RowFunction function,
                              Program::Source neutral) {
  Program::Source result = Program::Input(0);
  if (context.input_count() == 1) return program.Add(function, {result, neutral});
  for (size_t i = 1; i < context.input_count(); ++i) {
    result = program.Add(function, {result, Program::Input(i)});
  }
  return result;
}

template <TypeSet kTypes>
Program::Source AddInputs(const Context& context, Program& program) {
  return CombineInputs(context, program, RowFunctionOf<kTypes, 2>(context, kAdd),
                       ParameterLikeInput<kTypes>(context, program, -0.0));
}

Kernel ExtremeKernel(const Context& context, RowFunction function) {
  Program program;
  CombineInputs(context, program, function, Program::Input(0));
  return std::move(program).AsKernel();
}

}  // namespace

Kernel MakeAdd(PrepareContext& context) { return Binary<kOnnxAddTypes, Signless>(context, kAdd); }

Kernel MakeSub(PrepareContext& context) {
  return Binary<kOnnxSubTypes, Signless>(context,
                                         []<class T>(T a, T b) { return static_cast<T>(a - b); });
}

Kernel MakeMul(PrepareContext& context) {
  return Binary<kOnnxMulTypes, Signless>(context,
                                         []<class T>(T a, T b) { return static_cast<T>(a * b); });
}

Kernel MakeDiv(PrepareContext& context) {
  return kFloats.contains(context.input(0).type())
             ? Binary<kOnnxDivTypes & kFloats>(context, kDivideFloats)
             : Binary<kOnnxDivTypes & kIntegers>(context, DivideIntegers());
}

Kernel MakeMod(PrepareContext& context) {
  Program program;
  const Program::Source rest = program.Add(RowFunctionOf<kOnnxModTypes, 2>(context, Remainder()),
                                           {Program::Input(0), Program::Input(1)});
  if (!context.attributes().Flag("fmod") && kSigned.contains(context.input(0).type())) {
    program.Add(RowFunctionOf<kOnnxModTypes & kSigned, 2>(context, kFollowDivisor),
                {rest, Program::Input(1)});
  }
  return std::move(program).AsKernel();
}

Kernel MakePRelu(PrepareContext& context) {
  return Binary<kOnnxPReluTypes>(
      context, []<class T>(T x, T slope) { return x >= 0 ? x : static_cast<T>(x * slope); });
}

Kernel MakeMax(PrepareContext& context) {
  return ExtremeKernel(context, RowFunctionOf<kOnnxMaxTypes, 2>(context, kLarger));
}

Kernel MakeMin(PrepareContext& context) {
  return ExtremeKernel(context, RowFunctionOf<kOnnxMinTypes, 2>(context, kSmaller));
}

Kernel MakeSum(PrepareContext& context) {
  Program program;
  AddInputs<kOnnxSumTypes>(context, program);
  return std::move(program).AsKernel();
}

Kernel MakeMean(PrepareContext& context) {
  Program program;
  const Program::Source sum = AddInputs<kOnnxMeanTypes>(context, program);
  const auto count = static_cast<double>(context.input_count());
  program.Add(RowFunctionOf<kOnnxMeanTypes, 2>(context, kDivideFloats),
              {sum, ParameterLikeInput<kOnnxMeanTypes>(context, program, count)});
  return std::move(program).AsKernel();
}

}  // namespace tenon::cpu
