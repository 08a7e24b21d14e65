// TopK. NaN ranks above every number, and the lower index wins a tie.
//
// Most elements of a long line are only read by vector code. The line is viewed as a matrix, and
// each column is folded into its best element. At least k elements are as good as the k-th best of
// those, so only the columns that reach it, usually k of them, are searched for candidates.
//
// Short lines are searched side by side instead, once for each of the k places.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <type_traits>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/folds.h"
#include "providers/cpu/reduce/ranking.h"

namespace tenon::cpu {
namespace {

// Lists the elements of `line` that lie at `start` plus each offset. A smaller key is better.
template <class T>
void ListKeys(const void* line, int64_t start, std::span<const int64_t> offsets, uint64_t flip,
              uint64_t* keys) {
  for (const int64_t offset : offsets) {
    *keys++ = SortKey(static_cast<const T*>(line)[start + offset]) ^ flip;
  }
}

// What TopK needs to know of an element type.
struct Ranking {
  size_t size;
  void (*list_keys)(const void*, int64_t, std::span<const int64_t>, uint64_t, uint64_t*);
  Folder best;
  uint64_t flip;     // All ones if the largest elements are wanted.
  uint64_t nan_key;  // The key of a fold that hides better elements, or else zero.
};

// Selects from one line after another, and keeps its memory in between.
class Selector {
 public:
  Selector(const Ranking& ranking, int64_t length, int64_t k)
      : ranking_(ranking), length_(length), k_(k) {
    // This many columns make the two steps equally long.
    const auto balanced =
        static_cast<int64_t>(std::sqrt(static_cast<double>(length) * static_cast<double>(k) / 2));
    width_ = CeilDiv(std::max(balanced, 2 * k), 16) * 16;
    if (2 * width_ > length) width_ = length;
    all_columns_.resize(width_);
    std::iota(all_columns_.begin(), all_columns_.end(), 0);
    for (auto* each : {&keys_, &spare_keys_, &bests_}) each->resize(width_);
    columns_.resize(width_ + 1);
  }

  // Returns the k best elements in order.
  std::span<const Ranked> Select(const std::byte* line) {
    std::span<const int64_t> columns = all_columns_;
    uint64_t bound = UINT64_MAX;
    if (width_ < length_) {
      FoldColumns(line);
      bound = KthKey(keys_);
      size_t count = 0;
      for (int64_t i = 0; i < width_; ++i) {
        columns_[count] = i;
        // A minimum of NaN may hide any number.
        const uint64_t key = keys_[i];
        count += (key <= bound) | (key == ranking_.nan_key);
      }
      columns = std::span(columns_).first(count);
    }
    std::span<Ranked> found = Collect(line, columns, bound);
    if (std::ssize(found) > std::max<int64_t>(2 * k_, 16)) found = KeepBest(found);
    Reserve(spare_, found.size());
    return SortByKey(found, std::span(spare_).first(found.size())).first(k_);
  }

 private:
  template <class T>
  static void Reserve(std::vector<T>& items, size_t count) {
    if (items.size() < count) items.resize(2 * count);
  }

  void FoldColumns(const std::byte* line) {
    const int64_t rows = length_ / width_;
    const size_t row_bytes = width_ * ranking_.size;
    std::copy_n(line, row_bytes, reinterpret_cast<std::byte*>(bests_.data()));
    ranking_.best.each_column({line + row_bytes, rows - 1, width_, width_}, bests_.data());
    ranking_.best.each_column({line + rows * row_bytes, 1, length_ % width_, 0}, bests_.data());
    ranking_.list_keys(bests_.data(), 0, all_columns_, ranking_.flip, keys_.data());
  }

  uint64_t KthKey(std::span<const uint64_t> keys) {
    if (k_ == 1) return std::ranges::min(keys);
    std::ranges::copy(keys, spare_keys_.begin());
    return NthKey(std::span(spare_keys_).first(keys.size()), k_ - 1);
  }

  // Lists by index the elements of these columns that are no worse than `bound`. Once there are k,
  // a later one has to be better.
  std::span<Ranked> Collect(const std::byte* line, std::span<const int64_t> columns,
                            uint64_t bound) {
    int64_t count = 0;
    for (int64_t start = 0; start < length_; start += width_) {
      while (!columns.empty() && start + columns.back() >= length_) {
        columns = columns.first(columns.size() - 1);
      }
      if (count >= k_ && bound == 0) break;
      const uint64_t worst = count >= k_ ? bound - 1 : bound;
      Reserve(found_, count + columns.size());
      ranking_.list_keys(line, start, columns, ranking_.flip, keys_.data());
      Ranked* found = found_.data();
      const uint64_t* key = keys_.data();
      for (const int64_t column : columns) {
        found[count] = {*key, start + column};
        count += *key++ <= worst;
      }
    }
    return std::span(found_).first(count);
  }

  // Drops the candidates that are worse than the k-th, so that fewer have to be sorted.
  std::span<Ranked> KeepBest(std::span<Ranked> found) {
    Reserve(spare_keys_, found.size());
    std::ranges::transform(found, spare_keys_.begin(), &Ranked::key);
    const uint64_t bound = NthKey(std::span(spare_keys_).first(found.size()), k_ - 1);
    size_t count = 0;
    for (const Ranked item : found) {
      found[count] = item;
      count += item.key <= bound;
    }
    return found.first(count);
  }

  const Ranking& ranking_;
  int64_t length_;
  int64_t k_;
  int64_t width_;  // The number of columns.
  std::vector<int64_t> all_columns_;
  std::vector<int64_t> columns_;
  std::vector<uint64_t> bests_;  // Room for one element of each column.
  std::vector<uint64_t> keys_;
  std::vector<uint64_t> spare_keys_;
  std::vector<Ranked> found_;
  std::vector<Ranked> spare_;
};

constexpr int64_t kLinesAtOnce = 32;
constexpr int64_t kLongestShortLine = 64;

// An element of each of several lines.
struct Picks {
  uint64_t keys[kLinesAtOnce];
  int64_t indices[kLinesAtOnce];
};

// Returns the best elements of those that rank after `last`. The keys are [length][kLinesAtOnce].
Picks PickNext(const uint64_t* keys, int64_t length, const Picks& last) {
  Picks next = {};
  std::ranges::fill(next.keys, UINT64_MAX);
  for (int64_t index = length; index-- > 0;) {
    for (int64_t i = 0; i < kLinesAtOnce; ++i) {
      const uint64_t key = keys[index * kLinesAtOnce + i];
      const bool is_later =
          (key > last.keys[i]) | ((key == last.keys[i]) & (index > last.indices[i]));
      const bool is_best = key <= next.keys[i];
      const uint64_t wins = -(uint64_t{is_later} & uint64_t{is_best});
      next.keys[i] ^= (next.keys[i] ^ key) & wins;
      next.indices[i] ^= (next.indices[i] ^ index) & static_cast<int64_t>(wins);
    }
  }
  return next;
}

void SelectSideBySide(const KernelContext& context, const Ranking& ranking, const AroundAxis& from,
                      const AroundAxis& to, int64_t first) {
  const int64_t count = std::min(kLinesAtOnce, from.lines() - first);
  std::array<int64_t, kLinesAtOnce> starts = {};  // The lines after the last one repeat line 0.
  int64_t places[kLinesAtOnce];
  for (int64_t i = 0, block = first / from.inner, column = first % from.inner; i < count; ++i) {
    starts[i] = block * from.size * from.inner + column;
    places[i] = block * to.size * from.inner + column;
    if (++column == from.inner) {
      column = 0;
      ++block;
    }
  }
  const void* input = context.input(0).data();
  uint64_t keys[kLongestShortLine * kLinesAtOnce];
  for (int64_t index = 0; index < from.size; ++index) {
    ranking.list_keys(input, index * from.inner, starts, ranking.flip, keys + index * kLinesAtOnce);
  }
  Picks picks = {};
  std::ranges::fill(picks.indices, -1);
  for (int64_t rank = 0; rank < to.size; ++rank) {
    picks = Vectorized<PickNext>(IsaOf(context))(keys, from.size, picks);
    int64_t* indices = context.Output<int64_t>(1).data() + rank * to.inner;
    DispatchSize(ranking.size, [&]<class T> {
      T* values = static_cast<T*>(context.output(0).data()) + rank * to.inner;
      for (int64_t i = 0; i < count; ++i) {
        indices[places[i]] = picks.indices[i];
        values[places[i]] = static_cast<const T*>(input)[starts[i] + picks.indices[i] * from.inner];
      }
    });
  }
}

void TopK(const KernelContext& context, const Ranking& ranking) {
  const TensorView input = context.input(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), input.rank());
  const AroundAxis from(input.shape(), axis);
  const AroundAxis to(context.output(0).shape(), axis);
  // SSE2 cannot compare 64-bit integers, and so affords fewer searches.
  const int64_t most_work = IsaOf(context) == Isa::kBaseline ? 32 : 256;
  if (from.size <= kLongestShortLine && from.size * to.size <= most_work &&
      2 * from.lines() >= kLinesAtOnce) {
    return ParallelItems(
        context, CeilDiv(from.lines(), kLinesAtOnce), 4 * kLinesAtOnce * from.size,
        [&](int64_t batch) { SelectSideBySide(context, ranking, from, to, batch * kLinesAtOnce); });
  }
  const auto* data = static_cast<const std::byte*>(input.data());
  if (from.inner > 1) {
    auto* rows = context.Scratch<std::byte>(static_cast<int64_t>(input.bytes()));
    Transpose(context, Dims{from.outer, from.size, from.inner}, Dims{0, 2, 1}, ranking.size, data,
              rows);
    data = rows;
  }
  int64_t* indices = context.Output<int64_t>(1).data();
  ParallelRanges(context, from.lines(), from.size + 32 * to.size, [&](int64_t begin, int64_t end) {
    Selector selector(ranking, from.size, to.size);
    for (int64_t line = begin; line < end; ++line) {
      const std::byte* row = data + line * from.size * ranking.size;
      const std::span<const Ranked> best = selector.Select(row);
      int64_t place = to.inner == 1 ? line * to.size : to.start_of(line);
      DispatchSize(ranking.size, [&]<class T> {
        for (const Ranked& each : best) {
          indices[place] = each.index;
          static_cast<T*>(context.output(0).data())[place] =
              reinterpret_cast<const T*>(row)[each.index];
          place += to.inner;
        }
      });
    }
  });
}

}  // namespace

Kernel MakeTopK(PrepareContext& context) {
  const bool wants_largest = context.attributes().Flag("largest");
  const Isa isa = IsaOf(context);
  Ranking ranking;
  Dispatch<kOnnxTopKTypes>(context.input(0).type(), [&]<class T> {
    ranking = {sizeof(T), ListKeys<T>,
               wants_largest ? FolderOf<Fold::kMax, T>(isa) : FolderOf<Fold::kMin, T>(isa),
               wants_largest ? UINT64_MAX : 0,
               std::is_floating_point_v<T> && !wants_largest
                   ? SortKey(std::numeric_limits<T>::quiet_NaN())
                   : 0};
  });
  return {[=](KernelContext& run) { TopK(run, ranking); }};
}

}  // namespace tenon::cpu
