// Operators that accumulate along one axis in order: CumSum, CumProd and LogCumSumExp.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/exponential_sum.h"

namespace tenon::cpu {
namespace {

// The running total of floats is a double, because a float32 sum would drift, and would stop
// growing once it is 2^24 times as large as its terms.
template <class T, bool kMultiplies>
struct Running {
  void Add(T x) { total = kMultiplies ? total * x : total + x; }
  T Result() const { return static_cast<T>(total); }

  std::conditional_t<std::is_floating_point_v<T>, double, T> total = kMultiplies ? 1 : 0;
};

template <class T>
struct RunningLogarithm {
  void Add(T x) { sum.Add({x, 0}); }
  T Result() const { return static_cast<T>(sum.Logarithm()); }

  ExponentialSum sum;
};

// `count` lines of `length` elements. An exclusive scan is the inclusive one of all elements but
// the last, written one step later.
struct ScanLines {
  const void* input;
  void* output;
  int64_t length;
  int64_t step;  // Negative for a reverse scan.
  int64_t count;
  int64_t apart;
  bool is_exclusive;
};

constexpr int64_t kMostColumns = 1024;

template <class T, class Total>
void ScanOneByOne(const ScanLines& lines) {
  const auto [input, output, length, step, count, apart, is_exclusive] = lines;
  for (int64_t line = 0; line < count; ++line) {
    const T* x = static_cast<const T*>(input) + line * apart;
    T* y = static_cast<T*>(output) + line * apart;
    Total total;
    if (is_exclusive) *y = total.Result();
#pragma GCC unroll 4
    for (int64_t i = is_exclusive, from = 0, to = i * step; i < length; ++i) {
      total.Add(x[from]);
      y[to] = total.Result();
      from += step;
      to += step;
    }
  }
}

template <class T, class Total>
void ScanSideBySide(const ScanLines& lines) {
  const auto [input, output, length, step, count, apart, is_exclusive] = lines;
  // Only the totals that are used are started.
  alignas(64) std::byte room[kMostColumns * sizeof(Total)];
  auto* totals = reinterpret_cast<Total*>(room);
  std::uninitialized_fill_n(totals, count, Total());
  const auto* x = static_cast<const T*>(input);
  auto* y = static_cast<T*>(output);
  if (is_exclusive) std::fill_n(y, count, Total().Result());
  for (int64_t row = is_exclusive; row < length; ++row) {
    TENON_INDEPENDENT
    for (int64_t i = 0; i < count; ++i) {
      totals[i].Add(x[(row - is_exclusive) * step + i]);
      y[row * step + i] = totals[i].Result();
    }
  }
}

using ScanFunction = void (*)(const ScanLines&);

void Scan(const KernelContext& context, ScanFunction one_by_one, ScanFunction side_by_side) {
  const TensorView input = context.input(0);
  const int64_t axis =
      context.input(1) ? context.Ints("axis", 1)[0] : context.attributes().Int("axis");
  const AroundAxis around(input.shape(), ResolveAxis(axis, input.rank()));
  const bool is_exclusive = context.attributes().Flag("exclusive");
  const bool is_reverse = context.attributes().Flag("reverse");
  const auto run = [&](ScanFunction function, int64_t start, int64_t count, int64_t apart) {
    const size_t offset =
        (start + (is_reverse ? (around.size - 1) * around.inner : 0)) * SizeOf(input.type());
    function({static_cast<const std::byte*>(input.data()) + offset,
              static_cast<std::byte*>(context.output(0).data()) + offset, around.size,
              is_reverse ? -around.inner : around.inner, count, apart, is_exclusive});
  };
  const int64_t block = around.size * around.inner;
  constexpr int64_t kWorthVectors = 8;
  if (around.inner < kWorthVectors) {
    // All columns of a few blocks are finished before the next blocks push them out of the cache.
    const int64_t batch = CeilDiv(CachesOf(context).level1 / 4, block);
    return ParallelItems(context, CeilDiv(around.outer, batch), batch * block, [&](int64_t item) {
      for (int64_t column = 0; column < around.inner; ++column) {
        run(one_by_one, item * batch * block + column, std::min(batch, around.outer - item * batch),
            block);
      }
    });
  }
  const int64_t share = CeilDiv(around.inner, CeilDiv(context.threads(), around.outer));
  const int64_t width = std::min(CeilDiv(share, 64) * 64, kMostColumns);
  const int64_t strips = CeilDiv(around.inner, width);
  ParallelItems(context, around.outer * strips, block / strips, [&](int64_t item) {
    const int64_t column = item % strips * width;
    run(side_by_side, item / strips * block + column, std::min(width, around.inner - column), 1);
  });
}

Kernel ScanKernel(ScanFunction one_by_one, ScanFunction side_by_side) {
  return {[=](KernelContext& run) { Scan(run, one_by_one, side_by_side); }};
}

template <TypeSet kTypes, bool kMultiplies>
Kernel AccumulatingKernel(const Context& context) {
  Kernel kernel;
  Dispatch<kTypes>(context.input(0).type(), [&]<class Given> {
    // Integers wrap around, so their sign does not matter.
    using T = std::conditional_t<std::is_integral_v<Given>, std::make_unsigned<Given>,
                                 std::type_identity<Given>>::type;
    using Total = Running<T, kMultiplies>;
    kernel =
        ScanKernel(ScanOneByOne<T, Total>, Vectorized<ScanSideBySide<T, Total>>(IsaOf(context)));
  });
  return kernel;
}

}  // namespace

Kernel MakeCumSum(PrepareContext& context) {
  return AccumulatingKernel<kOnnxCumSumTypes, /*kMultiplies=*/false>(context);
}

Kernel MakeCumProd(PrepareContext& context) {
  return AccumulatingKernel<kOnnxCumProdTypes, /*kMultiplies=*/true>(context);
}

Kernel MakeLogCumSumExp(PrepareContext& context) {
  Kernel kernel;
  Dispatch<kOnnxLogCumSumExpTypes>(context.input(0).type(), [&]<class T> {
    kernel =
        ScanKernel(ScanOneByOne<T, RunningLogarithm<T>>, ScanSideBySide<T, RunningLogarithm<T>>);
  });
  return kernel;
}

}  // namespace tenon::cpu
