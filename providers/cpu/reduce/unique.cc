// Unique. NaN sorts after every number.

#include <algorithm>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "providers/cpu/common/indices.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/ranking.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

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

// Gives the key of each element at `start` plus `stride` times an item's index.
using KeyWriter = absl::FunctionRef<void(int64_t start, int64_t stride, std::span<Ranked> items)>;

// Sorts the slices along the middle axis of `around`, and returns the groups of equal ones. It
// sorts by the first element of each slice, and then by the next one wherever slices are still
// tied.
std::vector<Group> SortSlices(const AroundAxis& around, KeyWriter write_keys,
                              std::span<Ranked> order, std::span<Ranked> spare) {
  std::vector<Group> groups;
  if (around.size > 0) groups.push_back({0, 0, around.size});
  std::vector<Group> finer;
  for (int64_t line = 0; line < around.lines() && std::ssize(groups) < around.size; ++line) {
    finer.clear();
    for (const auto& [first, start, count] : groups) {
      const std::span<Ranked> items = order.subspan(start, count);
      if (count > 1) {
        write_keys(around.start_of(line), around.inner, items);
        const std::span<Ranked> sorted = SortByKey(items, spare.first(count));
        if (sorted.data() != items.data()) std::ranges::copy(sorted, items.begin());
      }
      for (int64_t i = 0; i < count; ++i) {
        if (i == 0 || items[i].key != items[i - 1].key) {
          finer.push_back({items[i].index, start + i, 0});
        }
        ++finer.back().count;
      }
    }
    groups.swap(finer);
  }
  return groups;
}

void Unique(const KernelContext& context, KeyWriter write_keys) {
  const TensorView input = context.input(0);
  Dims shape = context.attributes().Find("axis") ? Dims(input.shape()) : Dims{input.count()};
  const size_t axis = ResolveAxis(context.attributes().Int("axis", 0), shape.size());
  const AroundAxis around(shape, axis);
  const std::span room(context.Scratch<Ranked>(2 * around.size), 2 * around.size);
  const std::span<Ranked> order = room.first(around.size);
  for (int64_t i = 0; i < around.size; ++i) order[i] = {0, i};
  std::vector<Group> groups = SortSlices(around, write_keys, order, room.last(around.size));
  if (!context.attributes().Flag("sorted")) std::ranges::sort(groups, {}, &Group::first);

  shape[axis] = std::ssize(groups);
  context.ShapeOutput(0, input.type(), shape);
  const size_t bytes = around.inner * SizeOf(input.type());
  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  const std::span inverse(context.Scratch<int64_t>(around.size), around.size);
  for (const auto& [first, start, count] : groups) {
    const int64_t number = std::ssize(firsts);
    for (int64_t i = start; i < start + count; ++i) inverse[order[i].index] = number;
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
void UniqueNumbers(const KernelContext& context) {
  const T* input = context.Input<T>(0).data();
  Unique(context, [&](int64_t start, int64_t stride, std::span<Ranked> items) {
    for (Ranked& item : items) item.key = SortKey(input[start + item.index * stride]);
  });
}

// The key of a string is its rank among the distinct strings.
void UniqueStrings(const KernelContext& context) {
  const std::span<const TenonString> input = context.Input<TenonString>(0);
  const Vocabulary vocabulary(context.input(0));
  std::vector<int64_t> twins(input.size());
  vocabulary.Find(context.input(0), 0, twins);
  std::vector<int64_t> distinct;
  for (int64_t i = 0; i < std::ssize(input); ++i) {
    if (twins[i] == i) distinct.push_back(i);
  }
  std::ranges::sort(distinct, {}, [&](int64_t i) { return View(input[i]); });
  std::vector<uint64_t> ranks(input.size());
  for (size_t rank = 0; rank < distinct.size(); ++rank) ranks[distinct[rank]] = rank;
  Unique(context, [&](int64_t start, int64_t stride, std::span<Ranked> items) {
    for (Ranked& item : items) item.key = ranks[twins[start + item.index * stride]];
  });
}

}  // namespace

Kernel MakeUnique(PrepareContext& context) {
  return KernelByType<kOnnxUniqueTypes>(context, []<class T> {
    if constexpr (std::is_same_v<T, TenonString>) {
      return UniqueStrings;
    } else {
      return UniqueNumbers<T>;
    }
  });
}

}  // namespace tenon::cpu
