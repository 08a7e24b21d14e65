// The Reduce operators and the global pools. Sums are accumulated in double or in 64-bit integers.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Each struct below defines a reduction of n elements as Finish(Combine(... Combine(kStart,
// Term(x[0])) ..., Term(x[n - 1])), n).
template <class T>
struct Sum {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double,
                                   std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
  static constexpr Total kStart = 0;
  static Total Term(Total x) { return x; }
  static Total Combine(Total a, Total b) { return a + b; }
  static Total Finish(Total total, int64_t /*count*/) { return total; }
};

template <class T>
struct Mean : Sum<T> {
  static auto Finish(auto total, int64_t count) {
    return std::is_integral_v<T> && count == 0 ? 0 : total / static_cast<decltype(total)>(count);
  }
};

template <class T>
struct L1 : Sum<T> {
  static auto Term(auto x) { return x > 0 ? x : 0 - x; }
};

template <class T>
struct SumSquare : Sum<T> {
  static auto Term(auto x) { return x * x; }
};

template <class T>
struct L2 : SumSquare<T> {
  static double Finish(auto total, int64_t /*count*/) { return std::sqrt(total); }
};

template <class T>
struct LogSum : Sum<T> {
  static double Finish(double total, int64_t /*count*/) { return std::log(total); }
};

template <class T>
struct LogSumExp : Sum<double> {
  static constexpr double kStart = kLowest<double>;
  static double Combine(double a, double b) {
    const double larger = kLarger(a, b);
    return std::isinf(larger) ? larger : larger + std::log1p(std::exp(-std::abs(a - b)));
  }
};

template <class T>
struct Prod : Sum<T> {
  static constexpr int kStart = 1;
  static auto Combine(auto a, auto b) { return a * b; }
};

template <class T>
struct Max {
  using Total = T;
  static constexpr T kStart = kLowest<T>;
  static T Term(T x) { return x; }
  static T Combine(T a, T b) { return kLarger(a, b); }
  static T Finish(T total, int64_t /*count*/) { return total; }
};

template <class T>
struct Min : Max<T> {
  static constexpr T kStart = kHighest<T>;
  static T Combine(T a, T b) { return kSmaller(a, b); }
};

// How many independent totals a loop keeps, so that the compiler can vectorize it.
constexpr int64_t kStrip = 16;

// Pairwise summation, which is exact if all terms are equal.
template <int kCount>
float AddInPairs(const float* terms, int64_t stride) {
  if constexpr (kCount == 1) {
    return *terms;
  } else {
    return AddInPairs<kCount / 2>(terms, stride) +
           AddInPairs<kCount / 2>(terms + kCount / 2 * stride, stride);
  }
}

// A fast path for the mean of float32. The global pools of squeeze-and-excitation blocks are so
// large that converting every element to double would be slow, so this first sums blocks of 16 rows
// as floats. Returns how many rows it added to `totals`. That is zero for other reductions, and if
// a float overflowed.
template <class Reduction, class T>
int64_t AddBlocks(const T* input, const AroundAxis& around,
                  std::array<typename Reduction::Total, kStrip>& totals) {
  if constexpr (std::is_same_v<Reduction, Mean<float>>) {
    constexpr int kBlock = 16;
    int64_t row = 0;
    for (; row + kBlock <= around.size; row += kBlock) {
      for (int64_t i = 0; i < kStrip; ++i) {
        totals[i] += AddInPairs<kBlock>(input + row * around.inner + i, around.inner);
      }
    }
    if (std::ranges::all_of(totals, [](double total) { return std::isfinite(total); })) return row;
    totals.fill(0);
  }
  return 0;
}

// Reduces `width` adjacent lines that start at `source`. If the lines are contiguous (inner is 1),
// the width is 1 and the totals run along the line instead.
template <class Reduction, class T>
void ReduceStrip(const void* source, void* target, const AroundAxis& around, int64_t width) {
  using Total = Reduction::Total;
  const auto* input = static_cast<const T*>(source);
  std::array<Total, kStrip> totals;
  totals.fill(Reduction::kStart);
  const auto add = [&](const T* row, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      totals[i] = Reduction::Combine(totals[i], Reduction::Term(static_cast<Total>(row[i])));
    }
  };
  if (around.inner == 1) {
    for (int64_t i = 0; i < around.size; i += kStrip) {
      add(input + i, std::min(kStrip, around.size - i));
    }
    for (int64_t i = 1; i < std::min(kStrip, around.size); ++i) {
      totals[0] = Reduction::Combine(totals[0], totals[i]);
    }
  } else if (width == kStrip) {
    const int64_t done = AddBlocks<Reduction>(input, around, totals);
    for (int64_t i = done; i < around.size; ++i) add(input + i * around.inner, kStrip);
  } else {
    for (int64_t i = 0; i < around.size; ++i) add(input + i * around.inner, width);
  }
  for (int64_t i = 0; i < width; ++i) {
    static_cast<T*>(target)[i] = ConvertNumber<T>(Reduction::Finish(totals[i], around.size));
  }
}

using StripFunction = void (*)(const void*, void*, const AroundAxis&, int64_t);

void Reduce(const KernelContext& context, AxisSet axes, StripFunction function) {
  const TensorView input = context.input(0);
  const size_t size = SizeOf(input.type());
  Dims kept;
  Dims reduced;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    (axes[axis] ? reduced : kept).push_back(static_cast<int64_t>(axis));
  }

  const void* data = input.data();
  Dims shape = input.shape();
  size_t first = reduced.empty() ? shape.size() : reduced[0];
  if (!reduced.empty() && reduced.back() - reduced[0] >= std::ssize(reduced)) {
    // The reduced axes are not adjacent, so a transpose first moves them to the end.
    first = kept.size();
    kept.append(reduced);
    void* moved = context.Scratch<std::byte>(static_cast<int64_t>(input.bytes()));
    Transpose(context, shape, kept, size, data, moved);
    data = moved;
    shape = Permute(shape, kept);
  }
  const AroundAxis around(shape, first, first + reduced.size());
  const int64_t strips = CeilDiv(around.inner, kStrip);
  ParallelItems(context, around.outer * strips, around.size * std::min(around.inner, kStrip),
                [&](int64_t item) {
                  const int64_t column = item % strips * kStrip;
                  const int64_t line = item / strips * around.inner + column;
                  function(static_cast<const std::byte*>(data) + around.start_of(line) * size,
                           static_cast<std::byte*>(context.output(0).data()) + line * size, around,
                           std::min(kStrip, around.inner - column));
                });
}

AxisSet SpatialAxes(const NodeView& node) {
  const Image image(node);
  return AxisSet((1U << image.space.size()) - 1) << (image.channels_last ? 1 : 2);
}

template <TypeSet kTypes, template <class> class Reduction>
Kernel ReduceKernel(const Context& context, AxisSet (*axes)(const NodeView&) = ReducedAxes) {
  StripFunction function = nullptr;
  Dispatch<kTypes>(context.input(0).type(),
                   [&]<class T> { function = ReduceStrip<Reduction<T>, T>; });
  return {[=](KernelContext& run) { Reduce(run, axes(run), function); }};
}

}  // namespace

#define TENON_REDUCTION(name)                                     \
  Kernel MakeReduce##name(PrepareContext& context) {              \
    return ReduceKernel<kOnnxReduce##name##Types, name>(context); \
  }

TENON_REDUCTION(L1)
TENON_REDUCTION(L2)
TENON_REDUCTION(LogSum)
TENON_REDUCTION(LogSumExp)
TENON_REDUCTION(Max)
TENON_REDUCTION(Mean)
TENON_REDUCTION(Min)
TENON_REDUCTION(Prod)
TENON_REDUCTION(Sum)
TENON_REDUCTION(SumSquare)

Kernel MakeGlobalAveragePool(PrepareContext& context) {
  return ReduceKernel<kOnnxGlobalAveragePoolTypes | kLoweredGlobalAveragePoolTypes, Mean>(
      context, SpatialAxes);
}

Kernel MakeGlobalMaxPool(PrepareContext& context) {
  return ReduceKernel<kOnnxGlobalMaxPoolTypes | kLoweredGlobalMaxPoolTypes, Max>(context,
                                                                                 SpatialAxes);
}

}  // namespace tenon::cpu
