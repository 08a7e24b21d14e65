// NonZero, which finds the elements that a mask selects, and Trilu, whose mask is a triangle.

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <type_traits>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// NonZero takes this many elements at a time, and first turns them into flags of 0 or 1.
constexpr int64_t kFlagsInPiece = 2048;
using Flags = std::array<uint8_t, kFlagsInPiece>;
using FlagFunction = void (*)(const void* data, int64_t first, int64_t count, Flags& flags);

template <class T>
void FlagNonZeros(const void* data, int64_t first, int64_t count, Flags& flags) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  const Stored* values = static_cast<const Stored*>(data) + first;
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<T, TenonString>) {
      flags[i] = values[i].length != 0;
    } else {
      flags[i] = values[i] != 0;
    }
  }
}

// Writes the position of each flag that is set, and returns their number. The only branch skips
// runs of zeros, so the time does not depend on whether the flags can be predicted.
int64_t ListFlags(const Flags& flags, int64_t count, std::array<uint16_t, kFlagsInPiece>& list) {
  constexpr int64_t kRun = 16;
  int64_t found = 0;
  for (int64_t first = 0; first < count; first += kRun) {
    uint64_t words[2];
    std::memcpy(words, &flags[first], kRun);
    if ((words[0] | words[1]) == 0) continue;
    for (int64_t i = first; i < first + kRun; ++i) {
      list[found] = static_cast<uint16_t>(i);
      found += flags[i];
    }
  }
  return found;
}

// Writes the coordinates of the elements `first + list[i]`. Those of an axis lie `stride` after
// those of the axis before it.
void WriteCoordinates(Shape shape, int64_t first, std::span<const uint16_t> list, int64_t stride,
                      int64_t* output) {
  const size_t last = shape.size() - 1;
  for (size_t begin = 0, end = 0; begin < list.size(); begin = end) {
    const int64_t row = (first + list[begin]) / shape[last];
    const int64_t start = row * shape[last] - first;
    const int64_t stop = start + shape[last];
    for (int64_t* columns = output + last * stride; end < list.size() && list[end] < stop; ++end) {
      columns[end] = list[end] - start;
    }
    int64_t rest = row;
    for (size_t axis = last; axis-- > 0; rest /= shape[axis]) {
      std::fill(output + axis * stride + begin, output + axis * stride + end, rest % shape[axis]);
    }
  }
}

// The first pass counts, which tells each piece where to write in the second.
void NonZero(const KernelContext& context, FlagFunction flag) {
  const TensorView input = context.input(0);
  const int64_t total = input.count();
  const int64_t pieces = CeilDiv(total, kFlagsInPiece);
  const auto flag_piece = [&](int64_t piece, Flags& flags) {
    const int64_t count = std::min(kFlagsInPiece, total - piece * kFlagsInPiece);
    flag(input.data(), piece * kFlagsInPiece, count, flags);
    std::fill(flags.begin() + count, flags.end(), 0);
    return count;
  };
  auto* starts = context.Scratch<int64_t>(pieces + 1);
  starts[0] = 0;
  ParallelItems(context, pieces, kFlagsInPiece / 4, [&](int64_t piece) {
    Flags flags;
    flag_piece(piece, flags);
    uint16_t count = 0;
    for (const uint8_t each : flags) count += each;
    starts[piece + 1] = count;
  });
  std::partial_sum(starts, starts + pieces + 1, starts);
  context.ShapeOutput(0, kInt64, Dims{std::ssize(input.shape()), starts[pieces]});
  if (input.rank() == 0) return;
  int64_t* output = context.Output<int64_t>(0).data();
  ParallelItems(context, pieces, kFlagsInPiece, [&](int64_t piece) {
    if (starts[piece] == starts[piece + 1]) return;
    Flags flags;
    std::array<uint16_t, kFlagsInPiece> list;
    const int64_t found = ListFlags(flags, flag_piece(piece, flags), list);
    WriteCoordinates(input.shape(), piece * kFlagsInPiece, std::span(list).first(found),
                     starts[pieces], output + starts[piece]);
  });
}

void Trilu(const KernelContext& context) {
  const TensorView input = context.input(0);
  const int64_t columns = input.shape().back();
  const int64_t rows = input.shape()[input.rank() - 2];
  const int64_t k = context.input(1) ? std::clamp(context.Input<int64_t>(1)[0], -rows, columns) : 0;
  const bool upper = context.attributes().Flag("upper");
  const auto size = static_cast<int64_t>(SizeOf(input.type()));
  const int64_t bytes = columns * size;
  const auto cut_row = [&](int64_t row, const std::byte* source, std::byte* target) {
    const int64_t edge = std::clamp<int64_t>(row % rows + k + (upper ? 0 : 1), 0, columns) * size;
    std::memset(target + row * bytes + (upper ? 0 : edge), 0, upper ? edge : bytes - edge);
    const int64_t kept = row * bytes + (upper ? edge : 0);
    if (target != source) std::memcpy(target + kept, source + kept, upper ? bytes - edge : edge);
  };
  const auto* source = static_cast<const std::byte*>(input.data());
  auto* target = static_cast<std::byte*>(context.output(0).data());
  const int64_t total = input.count() * size;
  constexpr int64_t kShortRow = 256;
  const int64_t matrices = CachesOf(context).level1 / (rows * bytes);
  const int64_t length = matrices * rows * bytes;
  if (bytes > kShortRow || matrices == 0 || total <= 2 * length) {
    return ParallelItems(context, total / bytes, columns,
                         [&](int64_t row) { cut_row(row, source, target); });
  }
  // For many small matrices, it cuts a few of all ones, and uses those as a mask.
  auto* mask = context.Scratch<std::byte>(length);
  std::memset(mask, 0xff, length);
  for (int64_t row = 0; row < matrices * rows; ++row) cut_row(row, mask, mask);
  ParallelItems(context, CeilDiv(total, length), length / 4, [=](int64_t piece) {
    const int64_t first = piece * length;
    std::transform(source + first, source + std::min(first + length, total), mask, target + first,
                   std::bit_and());
  });
}

}  // namespace

Kernel MakeNonZero(PrepareContext& context) {
  FlagFunction flag = nullptr;
  Dispatch<kOnnxNonZeroTypes>(context.input(0).type(), [&]<class T> { flag = FlagNonZeros<T>; });
  return {[flag](KernelContext& run) { NonZero(run, flag); }};
}

Kernel MakeTrilu(PrepareContext& /*context*/) { return {.run = Trilu, .in_place = {1}}; }

}  // namespace tenon::cpu
