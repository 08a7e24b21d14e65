#include "providers/cpu/common/columns.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "providers/cpu/common/movers.h"
#include "providers/cpu/common/parallel.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kPatternBytes = 16;

template <class T>
uint64_t RepeatedWord(const std::byte* source) {
  T value;
  std::memcpy(&value, source, sizeof(T));
  return value * (UINT64_MAX / std::numeric_limits<T>::max());
}

// Fills `total` bytes, at least kPatternBytes, with copies of the first `bytes` of `source`.
void Replicate(std::byte* target, int64_t total, const std::byte* source, int64_t bytes) {
  // Up to this length plain stores are faster than the C library, which beyond it can write whole
  // cache lines without reading them first.
  constexpr int64_t kShort = 2048;
  // A piece of this length stays in the first cache of any processor while it is copied on.
  constexpr int64_t kPiece = 8192;
  if (total <= kShort && kPatternBytes % bytes == 0) {
    const uint64_t low = bytes == 1   ? RepeatedWord<uint8_t>(source)
                         : bytes == 2 ? RepeatedWord<uint16_t>(source)
                         : bytes == 4 ? RepeatedWord<uint32_t>(source)
                                      : RepeatedWord<uint64_t>(source);
    const uint64_t pattern[] = {low,
                                bytes < kPatternBytes ? low : RepeatedWord<uint64_t>(source + 8)};
    for (int64_t i = 0; i < total - kPatternBytes; i += kPatternBytes) {
      std::memcpy(target + i, pattern, kPatternBytes);
    }
    std::memcpy(target + total - kPatternBytes, pattern, kPatternBytes);
  } else if (bytes <= kPatternBytes && std::memcmp(source, source + 1, bytes - 1) == 0) {
    std::memset(target, static_cast<int>(*source), total);
  } else {
    std::memcpy(target, source, bytes);
    for (int64_t done = bytes, piece = bytes; done < total; done += piece) {
      if (piece < kPiece) piece = done;
      std::memcpy(target + done, target, std::min(piece, total - done));
    }
  }
}

[[gnu::noinline]] void CopyColumn(const Column& column, int64_t rows) {
  std::byte* target = column.target;
  const std::byte* source = column.source;
  const int64_t target_step = column.target_step;
  const int64_t source_step = column.source_step;
  if (source_step == 0 && target_step == column.bytes && rows > 4 &&
      rows * target_step >= kPatternBytes) {
    return Replicate(target, rows * target_step, source, target_step);
  }
  WithMover(column.bytes, [=](auto move) {
    int64_t row = 0;
    for (; row + 2 <= rows; row += 2) {
      move(target + row * target_step, source + row * source_step);
      move(target + (row + 1) * target_step, source + (row + 1) * source_step);
    }
    if (row < rows) move(target + row * target_step, source + row * source_step);
  });
}

intptr_t AddressOf(const std::byte* pointer) { return reinterpret_cast<intptr_t>(pointer); }

// The tensors that the columns read, or those that they write. Columns whose rows interleave lie in
// the same tensor.
class Streams {
 public:
  bool Add(const std::byte* first, int64_t step, int64_t bytes) {
    for (Stream& stream : std::span(streams_).first(count_)) {
      const int64_t distance = AddressOf(first) - AddressOf(stream.first);
      const int64_t extent =
          std::max(stream.extent, distance + bytes) - std::min<int64_t>(distance, 0);
      if (stream.step != step || extent > std::abs(step)) continue;
      stream = {distance < 0 ? first : stream.first, step, extent, stream.used + bytes};
      return true;
    }
    if (count_ == streams_.size() || step == 0) return false;
    streams_[count_++] = {first, step, bytes, bytes};
    return true;
  }

  int count() const { return static_cast<int>(count_); }
  bool HasGaps() const {
    return std::ranges::any_of(all(), [](const Stream& each) { return each.used != each.step; });
  }

  // The fewest rows that span a vector in each stream.
  int64_t RowsFor(int64_t vector) const {
    int64_t rows = 1;
    for (const Stream& stream : all()) {
      rows = std::max(rows, CeilDiv(vector - stream.extent, std::abs(stream.step)) + 1);
    }
    return rows;
  }

  // Covers `rows` rows with vectors that stay between the first and the last byte in use. Returns
  // their number, or 0 if `accesses` is too short.
  int Cover(int64_t rows, int64_t vector, std::span<Shuffle::Access> accesses) const {
    int count = 0;
    for (const Stream& stream : all()) {
      const int64_t reach = (rows - 1) * stream.step;
      const int64_t length = std::abs(reach) + stream.extent;
      auto* lowest = const_cast<std::byte*>(stream.first) + std::min<int64_t>(reach, 0);
      for (int64_t offset = 0; offset < length; offset += vector) {
        if (count == std::ssize(accesses)) return 0;
        accesses[count++] = {lowest + std::min(offset, length - vector), stream.step};
      }
    }
    return count;
  }

 private:
  struct Stream {
    const std::byte* first;
    int64_t step;
    int64_t extent;  // From the first to the last byte in use of a row.
    int64_t used;
  };

  std::span<const Stream> all() const { return std::span(streams_).first(count_); }

  std::array<Stream, Shuffle::kMostLoads> streams_;
  size_t count_ = 0;
};

// Enters in the tables that the lane at `target` comes from `source`.
void Route(Shuffle& shuffle, int64_t vector, Shuffle::Access target, Shuffle::Access source) {
  const auto offset_in = [&](Shuffle::Access whole, Shuffle::Access lane) {
    const int64_t offset = AddressOf(lane.address) - AddressOf(whole.address);
    return whole.step == lane.step && offset < vector ? offset : -1;
  };
  int load = 0;
  while (offset_in(shuffle.loads[load], source) < 0) ++load;
  const auto lane =
      static_cast<int32_t>(offset_in(shuffle.loads[load], source) / shuffle.lane_bytes);
  for (int store = 0; store < shuffle.store_count; ++store) {
    const int64_t offset = offset_in(shuffle.stores[store], target);
    if (offset < 0) continue;
    int8_t* entry = shuffle.tables[store * shuffle.load_count + load] + offset;
    std::fill_n(entry, shuffle.lane_bytes, 0);
    *entry = static_cast<int8_t>(lane);
  }
}

// Returns whether a shuffle with lanes of this size can copy the columns, and is faster than a move
// for each of them.
[[gnu::cold]] bool PlanShuffle(Isa isa, std::span<const Column> columns, int64_t rows,
                               int lane_bytes, Shuffle& shuffle) {
  const int64_t vector = ShuffleBytes(isa, lane_bytes);
  Streams targets;
  Streams sources;
  for (const auto& [target, target_step, source, source_step, bytes] : columns) {
    const int64_t bits = AddressOf(target) | target_step | AddressOf(source) | source_step | bytes;
    if (bytes >= vector || bits % lane_bytes != 0 || !targets.Add(target, target_step, bytes) ||
        !sources.Add(source, source_step, bytes)) {
      return false;
    }
  }
  if (targets.HasGaps()) return false;
  const int64_t group = std::max(targets.RowsFor(vector), sources.RowsFor(vector));
  if (group > rows) return false;
  shuffle.load_count = sources.Cover(group, vector, shuffle.loads);
  shuffle.store_count = targets.Cover(group, vector, shuffle.stores);
  const int tables = shuffle.load_count * shuffle.store_count;
  if (tables == 0 || tables > Shuffle::kMostTables ||
      tables + shuffle.store_count >= group * std::ssize(columns)) {
    return false;
  }
  shuffle.rows = group;
  shuffle.lane_bytes = lane_bytes;
  shuffle.run = ShuffleFunction(isa, shuffle);
  shuffle.target_count = targets.count();
  std::memset(shuffle.tables, -1, sizeof(shuffle.tables));
  for (const auto& [target, target_step, source, source_step, bytes] : columns) {
    for (int64_t row = 0; row < group; ++row) {
      for (int64_t i = 0; i < bytes; i += lane_bytes) {
        Route(shuffle, vector, {target + row * target_step + i, target_step},
              {const_cast<std::byte*>(source) + row * source_step + i, source_step});
      }
    }
  }
  return true;
}

}  // namespace

ColumnCopy::ColumnCopy(const Context& context, std::span<const Column> columns, int64_t rows,
                       int64_t runs)
    : columns_(columns), block_rows_(rows) {
  // Planning a shuffle takes about as long as this many moves.
  constexpr int64_t kMovesToRepay = 2048;
  constexpr int64_t kLeastBlockRows = 16;
  // Wider columns share too few cache lines to gain from blocks.
  constexpr int64_t kWide = 1024;
  for (const Column& column : columns) row_bytes_ += column.bytes;
  if (columns.size() > 1 && row_bytes_ < kWide * std::ssize(columns)) {
    // The rows of a block take a quarter of the first cache on each side.
    block_rows_ = std::max(CachesOf(context).level1 / row_bytes_, kLeastBlockRows);
  }
  if (runs * rows * std::ssize(columns) >= kMovesToRepay &&
      !PlanShuffle(IsaOf(context), columns, rows, 4, shuffle_)) {
    PlanShuffle(IsaOf(context), columns, rows, 1, shuffle_);
  }
}

void ColumnCopy::Run(int64_t target_offset, int64_t source_offset, int64_t begin,
                     int64_t end) const {
  if (shuffle_.run != nullptr && end - begin >= shuffle_.rows) {
    return shuffle_.run(shuffle_, target_offset, source_offset, begin, end);
  }
  for (; begin < end; begin += block_rows_) {
    for (Column column : columns_) {
      column.target += target_offset + begin * column.target_step;
      column.source += source_offset + begin * column.source_step;
      CopyColumn(column, std::min(block_rows_, end - begin));
    }
  }
}

void CopyColumns(const Context& context, std::span<const Column> columns, int64_t rows) {
  if (columns.empty()) return;
  if (rows >= 4 * int64_t{context.threads()}) {
    const ColumnCopy copy(context, columns, rows, 1);
    return ParallelRanges(context, rows, copy.cost(),
                          [&](int64_t begin, int64_t end) { copy.Run(0, 0, begin, end); });
  }
  // There are too few rows for the threads, so these share each column by cache lines.
  constexpr int64_t kLine = 64;
  for (const Column& column : columns) {
    ParallelRanges(context, CeilDiv(column.bytes, kLine), rows * kLine / 4,
                   [&](int64_t begin, int64_t end) {
                     Column part = column;
                     part.target += begin * kLine;
                     part.source += begin * kLine;
                     part.bytes = std::min(end * kLine, column.bytes) - begin * kLine;
                     CopyColumn(part, rows);
                   });
  }
}

void TransposeBlock(Isa isa, int64_t element_size, const Transposition& task) {
  if (TransposeInTiles(isa, element_size, task)) return;
  auto [target, target_stride, source, source_stride, rows, columns, matrices] = task;
  for (; matrices.size-- > 0; target += matrices.target, source += matrices.source) {
    // The inner loop takes the longer side.
    for (int64_t i = 0; i < std::min(rows, columns); ++i) {
      const Column row = {target + i * target_stride, element_size, source + i * element_size,
                          source_stride, element_size};
      const Column column = {target + i * element_size, target_stride, source + i * source_stride,
                             element_size, element_size};
      CopyColumn(rows <= columns ? row : column, std::max(rows, columns));
    }
  }
}

}  // namespace tenon::cpu
