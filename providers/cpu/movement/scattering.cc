// ScatterElements, ScatterND and TensorScatter, and GatherND, which shares ScatterND's addressing.

#include <algorithm>
#include <cstring>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// The places in the data that the indices select. Each is `block` contiguous elements at an offset.
struct Places {
  std::span<const int64_t> offsets;
  int64_t block;
};

// Returns the places for ScatterND and GatherND. Each row of input 1 holds the coordinates of one.
Places PlacesOfCoordinates(const KernelContext& context, size_t batch_axes) {
  const Shape data = context.input(0).shape();
  const Shape indices = context.input(1).shape();
  const auto length = static_cast<size_t>(indices.back());
  const int64_t count = ElementCount(indices.first(indices.size() - 1));
  const int64_t block = ElementCount(data.subspan(batch_axes + length));
  const int64_t in_a_batch =
      ElementCount(indices.subspan(batch_axes, indices.size() - 1 - batch_axes));
  const int64_t* coordinate = IndicesAsInt64(context, 1).data();
  const std::span offsets(context.Scratch<int64_t>(count), count);
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = i / in_a_batch;
    for (const int64_t size : data.subspan(batch_axes, length)) {
      offset = offset * size + ResolveIndex(*coordinate++, size);
    }
    offsets[i] = offset * block;
  }
  return {offsets, block};
}

// Returns the places for ScatterElements, each of which is one element.
Places PlacesAlongAxis(const KernelContext& context) {
  const Shape data = context.input(0).shape();
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), data.size());
  const std::span<const int64_t> indices = ResolveIndices(context, data[axis]);
  Dims strides = Strides(data);
  const int64_t step = std::exchange(strides[axis], 0);
  const std::span offsets(context.Scratch<int64_t>(std::ssize(indices)), indices.size());
  ParallelItems(context, std::ssize(indices), 16, [&](int64_t i) {
    offsets[i] = OffsetOf(i, context.input(1).shape(), strides) + indices[i] * step;
  });
  return {offsets, 1};
}

std::byte* CopyToOutput(const KernelContext& context) {
  const TensorView input = context.input(0);
  void* output = context.output(0).data();
  if (output != input.data()) std::memcpy(output, input.data(), input.bytes());
  return static_cast<std::byte*>(output);
}

constexpr size_t kMean = 5;

size_t Reduction(const Context& context) {
  return context.attributes().Choose("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

constexpr TypeSet kReducible =
    (kNumbers | kBools) & (kOnnxScatterNDTypes | kOnnxScatterElementsTypes);

// Replaces each place with the mean of its old value and its updates, rounded down for integers.
// The sums are wide enough not to overflow.
template <class T>
void ScatterMeans(const KernelContext& context, const Places& places) {
  __extension__ using Sum = std::conditional_t<std::is_integral_v<T>, __int128, long double>;
  const std::span<const int64_t> order = OrderOf(context, places.offsets);
  const auto offset_of = [&](int64_t update) { return places.offsets[update]; };
  const T* updates = context.Input<T>(2).data();
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    while (last != order.end() && offset_of(*last) == offset_of(*first)) ++last;
    const Sum count = static_cast<Sum>(last - first) + 1;
    T* place = context.Output<T>(0).data() + offset_of(*first);
    for (int64_t i = 0; i < places.block; ++i) {
      auto sum = static_cast<Sum>(+place[i]);
      for (const int64_t update : std::span(first, last)) sum += updates[update * places.block + i];
      if (std::is_integral_v<T> && sum < 0) sum -= count - 1;
      place[i] = static_cast<T>(sum / count);
    }
  }
}

// Applies the updates in order on one thread, since two of them may have the same place.
void Scatter(const KernelContext& context, const Places& places) {
  std::byte* output = CopyToOutput(context);
  const size_t reduction = Reduction(context);
  if (reduction == 0) {
    const size_t size = SizeOf(context.input(0).type());
    const auto* update = static_cast<const std::byte*>(context.input(2).data());
    for (const int64_t offset : places.offsets) {
      std::copy_n(update, places.block * size, output + offset * size);
      update += places.block * size;
    }
    return;
  }
  if (reduction == kMean) {
    return Dispatch<kReducible & kNumbers>(context.input(0).type(),
                                           [&]<class T> { ScatterMeans<T>(context, places); });
  }
  Dispatch<kReducible>(context.input(0).type(), [&]<class T> {
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    const T* update = context.Input<T>(2).data();
    for (const int64_t offset : places.offsets) {
      for (T& element : context.Output<T>(0).subspan(offset, places.block)) {
        const T other = *update++;
        const auto a = static_cast<Wide>(+element);
        const auto b = static_cast<Wide>(+other);
        element = reduction <= 2   ? static_cast<T>(reduction == 1 ? a + b : a * b)
                  : reduction == 3 ? kLarger(element, other)
                                   : kSmaller(element, other);
      }
    }
  });
}

void GatherND(const KernelContext& context) {
  const Places places = PlacesOfCoordinates(context, context.attributes().Int("batch_dims"));
  const size_t size = SizeOf(context.input(0).type());
  const auto* source = static_cast<const std::byte*>(context.input(0).data());
  auto* target = static_cast<std::byte*>(context.output(0).data());
  ParallelItems(context, std::ssize(places.offsets), places.block, [&](int64_t i) {
    std::memcpy(target + i * places.block * size, source + places.offsets[i] * size,
                places.block * size);
  });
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
  const size_t reduction = Reduction(context);
  if ((reduction != 0 && !kReducible.contains(type)) || (reduction == kMean && type == kBool)) {
    Fail(TENON_UNSUPPORTED, "no reduction for ", type);
  }
}

Kernel MakeScatterND(PrepareContext& /*context*/) {
  return {.run = [](KernelContext& context) { Scatter(context, PlacesOfCoordinates(context, 0)); },
          .in_place = {1}};
}

Kernel MakeScatterElements(PrepareContext& /*context*/) {
  return {.run = [](KernelContext& context) { Scatter(context, PlacesAlongAxis(context)); },
          .in_place = {1}};
}

Kernel MakeGatherND(PrepareContext& /*context*/) { return {GatherND}; }
Kernel MakeTensorScatter(PrepareContext& /*context*/) {
  return {.run = TensorScatter, .in_place = {1}};
}

}  // namespace tenon::cpu
