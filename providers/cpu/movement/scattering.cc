// ScatterElements, ScatterND and TensorScatter.

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/movers.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/movement/places.h"

namespace tenon::cpu {
namespace {

// Copies the data to the output. If `element` is not null, the data consist of copies of it.
std::byte* CopyToOutput(const KernelContext& context, const std::byte* element = nullptr) {
  const TensorView output = context.output(0);
  const Strided target = Strided::Dense(output);
  CopyStrided(context, output.shape(), target,
              element != nullptr
                  ? Strided{element, target.element_size, Dims::Filled(output.rank(), 0)}
                  : Strided::Dense(context.input(0)));
  return static_cast<std::byte*>(output.data());
}

// Models often scatter into a constant of zeros. Only one element of such data needs to be kept.
const std::byte* OnlyElementOf(const PrepareContext& context) {
  const TensorView data = context.input(0);
  if (!data.is_constant() || data.type() == kString || data.count() == 0) return nullptr;
  const auto* bytes = static_cast<const std::byte*>(data.data());
  const auto size = static_cast<int64_t>(SizeOf(data.type()));
  const auto is_uniform = [&] {
    return std::memcmp(bytes, bytes + size, data.bytes() - size) == 0;
  };
  if (!context.Remember(0, "is uniform", is_uniform)) return nullptr;
  return context.Pack<std::byte>(0, "only element", size,
                                 [&](std::byte* element) { std::memcpy(element, bytes, size); });
}

enum class Merge : uint8_t { kReplace, kAdd, kMultiply, kMax, kMin, kMean };

Merge MergeOf(const Context& context) {
  return static_cast<Merge>(
      context.attributes().Choose("reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

constexpr TypeSet kReducible =
    (kNumbers | kBools) & (kOnnxScatterNDTypes | kOnnxScatterElementsTypes);

// Replaces each place with the mean of its old value and its updates, rounded down for integers.
// The sums are wide enough not to overflow.
template <class T>
void ScatterMeans(const KernelContext& context, const Places& places) {
  const std::span<const int64_t> offsets = places.FindAll(context);
  const int64_t block = places.bytes() / sizeof(T);
  __extension__ using Sum = std::conditional_t<std::is_integral_v<T>, __int128, long double>;
  const std::span<const int64_t> order = OrderOf(context, offsets);
  const auto offset_of = [&](int64_t update) { return offsets[update] / sizeof(T); };
  const T* updates = context.Input<T>(2).data();
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    while (last != order.end() && offset_of(*last) == offset_of(*first)) ++last;
    const Sum count = static_cast<Sum>(last - first) + 1;
    T* place = context.Output<T>(0).data() + offset_of(*first);
    for (int64_t i = 0; i < block; ++i) {
      auto sum = static_cast<Sum>(+place[i]);
      for (const int64_t update : std::span(first, last)) sum += updates[update * block + i];
      if (std::is_integral_v<T> && sum < 0) sum -= count - 1;
      place[i] = static_cast<T>(sum / count);
    }
  }
}

// Applies consecutive updates of `bytes` bytes to the places at these offsets, in order.
using Updater = void (*)(const std::byte* updates, std::span<const int64_t> offsets, int64_t bytes,
                         std::byte* output);

void Replace(const std::byte* updates, std::span<const int64_t> offsets, int64_t bytes,
             std::byte* output) {
  WithMover(bytes, [=](auto move) {
    for (size_t i = 0; i < offsets.size(); ++i) move(output + offsets[i], updates + i * bytes);
  });
}

// The maximum and the minimum test for NaN on its own, since only that branch can be predicted.
template <Merge kMerge, class T>
T Merged(T old, T update) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (kMerge == Merge::kAdd) return static_cast<T>(Wide(+old) + Wide(+update));
  const Wide product = Wide(+old) * Wide(+update);
  if (kMerge == Merge::kMultiply) return static_cast<T>(product);
  const T larger = old > update ? old : update;
  const T smaller = old < update ? old : update;
  return IsNan(old) ? old : kMerge == Merge::kMax ? larger : smaller;
}

template <Merge kMerge, class T>
void MergeInto(const std::byte* updates, std::span<const int64_t> offsets, int64_t bytes,
               std::byte* output) {
  const auto* update = reinterpret_cast<const T*>(updates);
  const int64_t block = bytes / sizeof(T);
  for (const int64_t offset : offsets) {
    T* place = reinterpret_cast<T*>(output + offset);
    if (block == 1) {
      *place = Merged<kMerge>(*place, *update);
    } else {
      for (int64_t i = 0; i < block; ++i) place[i] = Merged<kMerge>(place[i], update[i]);
    }
    update += block;
  }
}

Updater UpdaterOf(Merge merge, ElementType type) {
  Updater updater = Replace;
  if (merge == Merge::kReplace) return updater;
  Dispatch<kReducible>(type, [&]<class T> {
    updater = merge == Merge::kAdd        ? MergeInto<Merge::kAdd, T>
              : merge == Merge::kMultiply ? MergeInto<Merge::kMultiply, T>
              : merge == Merge::kMax      ? MergeInto<Merge::kMax, T>
                                          : MergeInto<Merge::kMin, T>;
  });
  return updater;
}

// The updates of one place must be applied in order. They come in `parts` equal parts, of which no
// two share a place.
void Scatter(const KernelContext& context, const Places& places, int64_t parts) {
  auto* output = static_cast<std::byte*>(context.output(0).data());
  const ElementType type = context.input(0).type();
  const int64_t count = places.count();
  if (count == 0) return;
  if (MergeOf(context) == Merge::kMean) {
    return Dispatch<kReducible & kNumbers>(type,
                                           [&]<class T> { ScatterMeans<T>(context, places); });
  }
  const Updater update = UpdaterOf(MergeOf(context), type);
  const auto* updates = static_cast<const std::byte*>(context.input(2).data());
  const int64_t bytes = places.bytes();
  // Long places repay that each thread reads all indices, and takes those in its share of the
  // output.
  constexpr int64_t kLongPlace = 128;
  if (context.threads() > 1 && bytes >= kLongPlace) {
    const int64_t share =
        CeilDiv(static_cast<int64_t>(context.output(0).bytes()), context.threads());
    const int64_t cost = count * places.cost() / context.threads();
    return ParallelRanges(context, context.threads(), cost, [&](int64_t begin, int64_t end) {
      Places::Batch batch;
      for (int64_t next = 0; next < count;) {
        for (const int64_t& offset : places.Find(next, count, batch)) {
          const bool is_own = offset >= begin * share && offset < end * share;
          if (is_own) update(updates + next * bytes, {&offset, 1}, bytes, output);
          ++next;
        }
      }
    });
  }
  const int64_t length = count / parts;
  ParallelRanges(context, parts, length * places.cost(), [&](int64_t begin, int64_t end) {
    Places::Batch batch;
    for (int64_t first = begin * length; first < end * length; first += Places::kBatch) {
      update(updates + first * bytes, places.Find(first, end * length, batch), bytes, output);
    }
  });
}

void ScatterElements(const KernelContext& context) {
  const Shape shape = context.input(1).shape();
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), shape.size());
  Scatter(context, Places::OfElements(context, axis, context.output(0)),
          ElementCount(shape.first(axis)));
}

void ScatterND(const KernelContext& context) {
  Scatter(context, Places::OfCoordinates(context, 0), 1);
}

Kernel ScatterKernel(const PrepareContext& context, void (*scatter)(const KernelContext&)) {
  const auto run = [scatter, element = OnlyElementOf(context)](KernelContext& each) {
    CopyToOutput(each, element);
    scatter(each);
  };
  return {.run = run, .in_place = {1}};
}

void TensorScatter(const KernelContext& context) {
  const Shape shape = context.input(0).shape();
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), shape.size());
  const AroundAxis cache(shape, axis);
  const int64_t length = context.input(1).shape()[axis];
  const bool is_circular = context.attributes().Choose("mode", {"linear", "circular"}) == 1;
  const std::span<const int64_t> starts = context.Input<int64_t>(2);
  Require(length <= cache.size, "the update is longer than the cache");
  for (const int64_t start : starts) {
    Require(start >= 0 && (is_circular || start <= cache.size - length), "cannot write ", length,
            " positions from ", start, " on in a cache of ", cache.size);
  }
  std::byte* output = CopyToOutput(context);
  const size_t bytes = cache.inner * SizeOf(context.input(0).type());
  const auto* update = static_cast<const std::byte*>(context.input(1).data());
  ParallelItems(context, cache.outer * length, cache.inner, [&](int64_t i) {
    const int64_t outer = i / length;
    const int64_t start =
        starts.empty() ? 0 : starts[outer / (cache.outer / shape[0])] % cache.size;
    std::memcpy(output + (outer * cache.size + (start + i % length) % cache.size) * bytes,
                update + i * bytes, bytes);
  });
}

}  // namespace

void CheckScatter(PrepareContext& context) {
  const ElementType type = context.input(0).type();
  const Merge merge = MergeOf(context);
  if ((merge != Merge::kReplace && !kReducible.contains(type)) ||
      (merge == Merge::kMean && type == kBool)) {
    Fail(TENON_UNSUPPORTED, "no reduction for ", type);
  }
}

Kernel MakeScatterND(PrepareContext& context) { return ScatterKernel(context, ScatterND); }
Kernel MakeScatterElements(PrepareContext& context) {
  return ScatterKernel(context, ScatterElements);
}
Kernel MakeTensorScatter(PrepareContext& /*context*/) {
  return {.run = TensorScatter, .in_place = {1}};
}

}  // namespace tenon::cpu
