// TopK and Unique. NaN sorts after every number.

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

template <class T>
bool Precedes(T a, T b) {
  if constexpr (std::is_same_v<T, TenonString>) {
    return View(a) < View(b);
  } else {
    return a < b || (IsNan(b) && !IsNan(a));
  }
}

// Maps a number to an unsigned key with the order of Precedes, so that one instantiation of the
// sort serves every numeric type.
template <class T>
uint64_t SortKey(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return IsNan(value) ? UINT64_MAX : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

using Ranked = std::pair<uint64_t, int64_t>;  // A key and its index, which breaks ties.

// Sorts the k smallest elements to the front. For a small k, partial_sort's heap is fastest, since
// most elements need only one comparison with its top.
void SortFirst(std::span<Ranked> line, int64_t k) {
  if (k * 16 < std::ssize(line)) {
    return std::partial_sort(line.begin(), line.begin() + k, line.end());
  }
  std::nth_element(line.begin(), line.begin() + k, line.end());
  std::sort(line.begin(), line.begin() + k);
}

template <class T>
void TopK(const KernelContext& context) {
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), context.input(0).rank());
  const AroundAxis from(context.input(0).shape(), axis);
  const AroundAxis to(context.output(0).shape(), axis);
  const uint64_t flip = context.attributes().Flag("largest") ? UINT64_MAX : 0;
  ParallelRanges(context, from.lines(), 4 * from.size, [&](int64_t begin, int64_t end) {
    std::vector<Ranked> ranked(from.size);
    for (int64_t line = begin; line < end; ++line) {
      const T* input = context.Input<T>(0).data() + from.start_of(line);
      T* values = context.Output<T>(0).data() + to.start_of(line);
      int64_t* indices = context.Output<int64_t>(1).data() + to.start_of(line);
      for (int64_t i = 0; i < from.size; ++i)
        ranked[i] = {SortKey(input[i * from.inner]) ^ flip, i};
      SortFirst(ranked, to.size);
      for (int64_t i = 0; i < to.size; ++i) {
        indices[i * to.inner] = ranked[i].second;
        values[i * to.inner] = input[ranked[i].second * from.inner];
      }
    }
  });
}

// A set of equal slices that Unique has found.
struct Group {
  int64_t first;  // The position of its first occurrence in the input.
  int64_t start;  // Where it starts in the sorted order.
  int64_t count;
};

void WriteIntegers(const KernelContext& context, size_t index, std::span<const int64_t> values) {
  context.ShapeOutput(index, kInt64, Dims{std::ssize(values)});
  if (context.output(index)) std::ranges::copy(values, context.Output<int64_t>(index).begin());
}

// Finds the unique slices along the middle axis of `around`. `precedes` compares two slices, given
// their positions.
void Unique(const KernelContext& context, const AroundAxis& around, Dims shape, size_t axis,
            absl::FunctionRef<bool(int64_t, int64_t)> precedes) {
  std::vector<int64_t> order(around.size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);
  std::vector<Group> groups;
  for (int64_t i = 0; i < around.size; ++i) {
    if (i == 0 || precedes(order[i - 1], order[i])) groups.push_back({order[i], i, 0});
    ++groups.back().count;
  }
  if (!context.attributes().Flag("sorted")) std::ranges::sort(groups, {}, &Group::first);

  const TensorView input = context.input(0);
  shape[axis] = std::ssize(groups);
  context.ShapeOutput(0, input.type(), shape);
  const size_t bytes = around.inner * SizeOf(input.type());
  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  std::vector<int64_t> inverse(around.size);
  for (const auto& [first, start, count] : groups) {
    const int64_t number = std::ssize(firsts);
    for (int64_t i = start; i < start + count; ++i) inverse[order[i]] = number;
    for (int64_t outer = 0; outer < around.outer; ++outer) {
      std::copy_n(
          static_cast<const std::byte*>(input.data()) + (outer * around.size + first) * bytes,
          bytes,
          static_cast<std::byte*>(context.output(0).data()) +
              (outer * shape[axis] + number) * bytes);
    }
    firsts.push_back(first);
    counts.push_back(count);
  }
  WriteIntegers(context, 1, firsts);
  WriteIntegers(context, 2, inverse);
  WriteIntegers(context, 3, counts);
}

template <class T>
void UniqueOf(const KernelContext& context) {
  const std::span<const T> input = context.Input<T>(0);
  const Dims shape =
      context.attributes().Find("axis") ? Dims(context.input(0).shape()) : Dims{std::ssize(input)};
  const size_t axis = ResolveAxis(context.attributes().Int("axis", 0), shape.size());
  const AroundAxis around(shape, axis);
  Unique(context, around, shape, axis, [&](int64_t a, int64_t b) {
    for (int64_t line = 0; line < around.lines(); ++line) {
      const T* start = input.data() + around.start_of(line);
      if (Precedes(start[a * around.inner], start[b * around.inner])) return true;
      if (Precedes(start[b * around.inner], start[a * around.inner])) return false;
    }
    return false;
  });
}

}  // namespace

Kernel MakeTopK(PrepareContext& context) {
  return KernelByType<kOnnxTopKTypes>(context, []<class T> { return TopK<T>; });
}

Kernel MakeUnique(PrepareContext& context) {
  return KernelByType<kOnnxUniqueTypes>(context, []<class T> { return UniqueOf<T>; });
}

}  // namespace tenon::cpu
