// Operators that scan along one axis in order: ArgMax, ArgMin, CumSum, CumProd and LogCumSumExp.

#include <cmath>
#include <functional>
#include <type_traits>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// ArgMax or ArgMin, depending on the comparison `Beats`. Both prefer a NaN to every number.
template <class T, class Beats>
void ArgExtreme(const KernelContext& context) {
  const TensorView input = context.input(0);
  const AroundAxis around(input.shape(),
                          ResolveAxis(context.attributes().Int("axis"), input.rank()));
  const bool last = context.attributes().Flag("select_last_index");
  const T* data = context.Input<T>(0).data();
  int64_t* output = context.Output<int64_t>(0).data();
  ParallelItems(context, around.lines(), around.size, [&](int64_t line) {
    const T* start = data + around.start_of(line);
    int64_t best = last ? around.size - 1 : 0;
    for (int64_t step = 1; step < around.size && !IsNan(start[best * around.inner]); ++step) {
      const int64_t i = last ? around.size - 1 - step : step;
      const T value = start[i * around.inner];
      if (IsNan(value) || Beats()(value, start[best * around.inner])) best = i;
    }
    output[line] = best;
  });
}

// CumSum or CumProd. The running total of floats is a double, because a float32 sum would drift,
// and would stop growing once it is 2^24 times as large as its terms.
template <class T, class Combine, int kStart>
void Accumulate(const KernelContext& context) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  const TensorView input = context.input(0);
  const AroundAxis around(input.shape(), ResolveAxis(context.Ints("axis", 1)[0], input.rank()));
  const bool exclusive = context.attributes().Flag("exclusive");
  const bool reverse = context.attributes().Flag("reverse");
  const T* data = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  ParallelItems(context, around.lines(), around.size, [&](int64_t line) {
    const int64_t start = around.start_of(line);
    Total total = kStart;
    for (int64_t step = 0; step < around.size; ++step) {
      const int64_t i = start + (reverse ? around.size - 1 - step : step) * around.inner;
      const Total next = Combine()(total, data[i]);
      output[i] = static_cast<T>(exclusive ? total : next);
      total = next;
    }
  });
}

// The sum of exponentials is kept as exp(largest) * (1 + rest). That form cannot overflow, and
// log1p preserves a small `rest`.
template <class T>
void LogCumSumExp(const KernelContext& context) {
  const TensorView input = context.input(0);
  const AroundAxis around(input.shape(),
                          ResolveAxis(context.attributes().Int("axis"), input.rank()));
  const T* data = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  ParallelItems(context, around.lines(), 32 * around.size, [&](int64_t line) {
    double largest = kLowest<double>;
    double rest = 0;
    for (int64_t step = 0, i = around.start_of(line); step < around.size;
         ++step, i += around.inner) {
      const double x = data[i];
      if (x > largest) {
        rest = (1 + rest) * std::exp(largest - x);
        largest = x;
      } else {
        // The difference of two equal infinities would be NaN.
        rest += x == largest ? 1 : std::exp(x - largest);
      }
      output[i] = static_cast<T>(largest + std::log1p(rest));
    }
  });
}

}  // namespace

Kernel MakeArgMax(PrepareContext& context) {
  return KernelByType<kOnnxArgMaxTypes>(context,
                                        []<class T> { return ArgExtreme<T, std::greater<>>; });
}

Kernel MakeArgMin(PrepareContext& context) {
  return KernelByType<kOnnxArgMinTypes>(context,
                                        []<class T> { return ArgExtreme<T, std::less<>>; });
}

Kernel MakeCumSum(PrepareContext& context) {
  return KernelByType<kOnnxCumSumTypes>(context,
                                        []<class T> { return Accumulate<T, std::plus<>, 0>; });
}

Kernel MakeCumProd(PrepareContext& context) {
  return KernelByType<kOnnxCumProdTypes>(
      context, []<class T> { return Accumulate<T, std::multiplies<>, 1>; });
}

Kernel MakeLogCumSumExp(PrepareContext& context) {
  return KernelByType<kOnnxLogCumSumExpTypes>(context, []<class T> { return LogCumSumExp<T>; });
}

}  // namespace tenon::cpu
