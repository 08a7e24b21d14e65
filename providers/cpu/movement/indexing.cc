// Gather, GatherElements and GatherND.

#include <algorithm>
#include <array>

#include "providers/cpu/common/columns.h"
#include "providers/cpu/common/halves.h"
#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/half_weights.h"
#include "providers/cpu/movement/places.h"

namespace tenon::cpu {
namespace {

void GatherPlaces(const KernelContext& context, const Places& places) {
  const auto* source = static_cast<const std::byte*>(context.input(0).data());
  auto* target = static_cast<std::byte*>(context.output(0).data());
  const int64_t bytes = places.bytes();
  ParallelRanges(context, places.count(), places.cost(), [&](int64_t begin, int64_t end) {
    Places::Batch batch;
    for (; begin < end; begin += Places::kBatch) {
      GatherBytes(source, places.Find(begin, end, batch), bytes, target + begin * bytes);
    }
  });
}

// Each position before the axis has a table of the data, and the same places in it.
void Gather(const KernelContext& context) {
  constexpr int64_t kMostColumns = 16;
  const TensorView data = context.input(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), data.rank());
  const Places places = Places::OfSlices(context, axis);
  const int64_t tables = ElementCount(data.shape().first(axis));
  if (tables == 1) return GatherPlaces(context, places);
  const std::span<const int64_t> offsets = places.FindAll(context);
  const int64_t count = places.count();
  const int64_t bytes = places.bytes();
  const int64_t stride = data.shape()[axis] * bytes;
  const auto* source = static_cast<const std::byte*>(data.data());
  auto* target = static_cast<std::byte*>(context.output(0).data());
  if (count > kMostColumns) {
    return ParallelRanges(context, tables * count, places.cost(), [&](int64_t begin, int64_t end) {
      for (int64_t length = 0; begin < end; begin += length) {
        length = std::min(count - begin % count, end - begin);
        GatherBytes(source + begin / count * stride, offsets.subspan(begin % count, length), bytes,
                    target + begin * bytes);
      }
    });
  }
  // Few indices select columns, as when the colours of an image are reordered.
  std::array<Column, kMostColumns> columns;
  for (int64_t i = 0; i < count; ++i) {
    columns[i] = {target + i * bytes, count * bytes, source + offsets[i], stride, bytes};
  }
  CopyColumns(context, std::span(columns).first(count), tables);
}

// Gathers rows of an embedding table that is kept in a 16-bit type, because it loses nothing there.
Kernel GatherFromHalves(const PrepareContext& context, ElementType type) {
  const TensorView table = context.input(0);
  const auto* halves = context.Pack<uint16_t>(0, "halves", table.count(), [&](uint16_t* packed) {
    ParallelRanges(context, table.count(), 1, [&](int64_t begin, int64_t end) {
      NarrowToHalves(IsaOf(context), type, static_cast<const char*>(table.data()) + 4 * begin,
                     end - begin, packed + begin);
    });
  });
  const auto gather = [=](KernelContext& run) {
    const Shape shape = run.input(0).shape();
    const std::span<const int64_t> rows = ResolveIndices(run, shape[0]);
    float* output = run.Output<float>(0).data();
    ParallelItems(run, std::ssize(rows), shape[1], [&](int64_t i) {
      WidenHalves(IsaOf(run), type, halves + rows[i] * shape[1], shape[1], output + i * shape[1]);
    });
  };
  return {.run = gather, .note = Text(table.name(), ": kept as ", type)};
}

void GatherElements(const KernelContext& context) {
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), context.input(0).rank());
  GatherPlaces(context, Places::OfElements(context, axis, context.input(0)));
}

void GatherND(const KernelContext& context) {
  GatherPlaces(context, Places::OfCoordinates(context, context.attributes().Int("batch_dims")));
}

}  // namespace

Kernel MakeGather(PrepareContext& context) {
  constexpr int64_t kShortestRow = 16;
  const TensorView table = context.input(0);
  if (kKeepsHalves && table.is_constant() && table.type() == kFloat32 && table.rank() == 2 &&
      table.shape()[1] >= kShortestRow && context.attributes().Int("axis") == 0) {
    const ElementType type = StorageTypeOf(context, 0);
    if (type != kFloat32) return GatherFromHalves(context, type);
  }
  return {Gather};
}

Kernel MakeGatherElements(PrepareContext& /*context*/) { return {GatherElements}; }
Kernel MakeGatherND(PrepareContext& /*context*/) { return {GatherND}; }

}  // namespace tenon::cpu
