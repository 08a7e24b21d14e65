// A pass has three methods. None of them subtracts, so a sum cannot drift, and an infinity stays in
// the windows that hold it.
//
// - A small window combines its taps directly.
// - A large window over long rows is the end of one segment and the start of the next, where the
//   axis is cut into segments as long as the kernel. Running totals from both ends of a segment
//   give those parts, so an output costs three operations (van Herk, 1992).
// - A large window over short rows is coarsened. One sweep replaces each element by the total of
// four
//   taps, which leaves a window of a quarter as many taps. The vectors run along the axis.

#include "providers/cpu/pool/axis_pass.h"

#include <algorithm>

#include "providers/cpu/common/indices.h"

namespace tenon::cpu {
namespace {

enum class PoolMethod : uint8_t { kDirect, kSegments, kCoarsened };

constexpr int64_t kLongRow = 64;
constexpr int64_t kFewTaps = 5;
// Segments take this many columns at a time, so that their running totals stay in the cache.
constexpr int64_t kSegmentColumns = 512;

// The choice decides the order of the additions, so it ignores how the work is divided.
PoolMethod MethodFor(const PoolAxis& axis, int64_t inner) {
  // The last condition keeps enormous pads from being written to memory.
  if (axis.kernel <= kFewTaps || axis.before + axis.after + axis.extent() > 4 * axis.inputs + 64) {
    return PoolMethod::kDirect;
  }
  if (inner >= 8 && axis.kernel <= 3 * axis.stride) return PoolMethod::kDirect;
  return inner >= kLongRow && axis.dilation == 1 ? PoolMethod::kSegments : PoolMethod::kCoarsened;
}

// How many positions, with the padding, the windows of a pass cover.
int64_t SpanOf(const AxisPass& pass) {
  return (pass.count - 1) * pass.axis.stride + pass.axis.extent();
}

// Whether it is faster to compute a window at every position, and then to pick those of the stride.
bool PicksOutputs(const AxisPass& pass) {
  return pass.inner == 1 && pass.axis.stride > 1 && pass.axis.stride <= 16;
}

class PassRunner {
 public:
  PassRunner(const Pooler& pooler, const AxisPass& pass, const void* input, void* output,
             void* room)
      : pooler_(pooler),
        pass_(pass),
        axis_(pass.axis),
        inner_(pass.inner),
        end_(pass.first + pass.count),
        whole_begin_(std::clamp(axis_.whole_begin, pass.first, end_)),
        whole_end_(std::clamp(axis_.whole_end, whole_begin_, end_)),
        input_{const_cast<void*>(input), axis_.inputs * inner_},
        output_{output, pass.count * inner_},
        room_{room, 0} {}

  void Direct() const {
    if (const int64_t count = whole_end_ - whole_begin_; count > 0) {
      const Pitched source = At(input_, axis_.origin(whole_begin_) * inner_);
      const int64_t step = axis_.dilation * inner_;
      if (axis_.stride == 1 && input_.pitch == output_.pitch) {
        // All blocks are swept as one row. The edges in between are written again below.
        pooler_.combine({TargetOf(whole_begin_),
                         {},
                         source,
                         1,
                         (pass_.blocks - 1) * input_.pitch + count * inner_,
                         axis_.kernel,
                         step,
                         ScaleOf(whole_begin_)});
      } else {
        Emit(whole_begin_, count, {}, source, axis_.kernel, step, room_);
      }
    }
    for (int64_t output = pass_.first; output < end_; ++output) {
      if (output == whole_begin_ && whole_end_ > output) {
        output = whole_end_ - 1;
      } else if (const auto [first, taps] = axis_.InsideOf(output); taps > 0) {
        Emit(output, 1, {}, At(input_, first * inner_), taps, axis_.dilation * inner_, room_);
      } else {
        for (int64_t block = 0; block < pass_.blocks; ++block) {
          EmitEmpty(output, At(TargetOf(output), block * output_.pitch), inner_);
        }
      }
    }
  }

  // Writes the scale of each output of one block.
  void WriteScales(void* scales) const {
    for (int64_t output = pass_.first, count = 0; output < end_; output += count) {
      count = output == whole_begin_ ? std::max<int64_t>(whole_end_ - output, 1) : 1;
      pooler_.fill(At({scales}, (output - pass_.first) * inner_).data, count * inner_,
                   ScaleOf(output));
    }
  }

  // `scales` is null, or what WriteScales has written.
  void Coarsened(const void* scales) const {
    const int64_t span = SpanOf(pass_);
    const int64_t origin = axis_.origin(pass_.first);
    const bool is_padded = origin < 0 || origin + span > axis_.inputs;
    // Without padding, the first sweep reads the input in place.
    const int64_t pitch = is_padded ? span * inner_ : input_.pitch;
    const Pitched coarse = {room_.data, pitch};
    int64_t length = (pass_.blocks - 1) * pitch + span * inner_;
    const Pitched rests = At(coarse, length);
    Pitched source = coarse;
    if (is_padded) {
      pooler_.fill_neutral(coarse.data, length);
      const int64_t begin = std::clamp<int64_t>(origin, 0, axis_.inputs);
      const int64_t end = std::clamp<int64_t>(origin + span, begin, axis_.inputs);
      if (end > begin) {
        pooler_.combine({At(coarse, (begin - origin) * inner_),
                         {},
                         At(input_, begin * inner_),
                         pass_.blocks,
                         (end - begin) * inner_,
                         1,
                         0});
      }
    } else {
      source = At(input_, origin * inner_);
    }
    // All blocks are swept as one row. Windows that straddle two blocks are never read.
    Pitched seed;
    int64_t taps = axis_.kernel;
    int64_t step = axis_.dilation * inner_;
    const int64_t windows = length - (taps - 1) * step;
    for (; taps > kFewTaps; taps /= 4, step *= 4) {
      if (const int64_t odd = taps % 4; odd > 0) {
        pooler_.combine({rests, seed, source, 1, windows, odd, step});
        seed = rests;
        source = At(source, odd * step);
        length -= odd * step;
      }
      length -= 3 * step;
      pooler_.combine({coarse, {}, source, 1, length, 4, step});
      source = coarse;
    }
    if (scales != nullptr) {
      return pooler_.combine(
          {output_, seed, source, pass_.blocks, pass_.count * inner_, taps, step, 1, scales});
    }
    // Each of the windows that touch the padding may have a divisor of its own.
    const bool is_uniform = pooler_.divisor == Divisor::kOne;
    for (int64_t output = pass_.first, count = 0; output < end_; output += count) {
      count = is_uniform               ? pass_.count
              : output == whole_begin_ ? std::max<int64_t>(whole_end_ - output, 1)
                                       : 1;
      const int64_t offset = (output - pass_.first) * axis_.stride * inner_;
      Emit(output, count, seed.data != nullptr ? At(seed, offset) : seed, At(source, offset), taps,
           step, At(rests, windows));
    }
  }

  void Segments() const {
    for (int64_t block = 0; block < pass_.blocks; ++block) {
      for (int64_t column = 0; column < inner_; column += kSegmentColumns) {
        SegmentsOfColumns(At(input_, block * input_.pitch + column), block * output_.pitch + column,
                          std::min(kSegmentColumns, inner_ - column));
      }
    }
  }

 private:
  Pitched At(Pitched rows, int64_t elements) const {
    return {static_cast<std::byte*>(rows.data) + elements * pooler_.size, rows.pitch};
  }
  Pitched TargetOf(int64_t output) const { return At(output_, (output - pass_.first) * inner_); }

  [[gnu::noinline]] double ScaleOf(int64_t output) const {
    if (pooler_.divisor == Divisor::kOne) return 1;
    return 1 / static_cast<double>(pooler_.divisor == Divisor::kTapsInside
                                       ? axis_.InsideOf(output).taps
                                       : axis_.TapsBefore(output, axis_.inputs + axis_.after));
  }

  [[gnu::noinline]] void EmitEmpty(int64_t output, Pitched target, int64_t count) const {
    pooler_.fill_neutral(target.data, count);
    pooler_.combine({target, {}, target, 1, count, 1, 0, ScaleOf(output)});
  }

  // Writes `count` outputs with one divisor in every block. `seed` and `source` are those of the
  // first of them.
  [[gnu::noinline]] void Emit(int64_t output, int64_t count, Pitched seed, Pitched source,
                              int64_t taps, int64_t step, Pitched room) const {
    PoolTaps all = {TargetOf(output), seed, source, pass_.blocks,
                    count * inner_,   taps, step,   ScaleOf(output)};
    if (count == 1 || axis_.stride == 1) return pooler_.combine(all);
    if (PicksOutputs(pass_)) {
      const int64_t positions = (count - 1) * axis_.stride + 1;
      // Where little lies between the blocks, they are swept as one row.
      const bool are_joined = source.pitch <= 2 * positions;
      all.target = {room.data, are_joined ? source.pitch : positions};
      all.rows = are_joined ? 1 : pass_.blocks;
      all.count = are_joined ? (pass_.blocks - 1) * source.pitch + positions : positions;
      pooler_.combine(all);
      return pooler_.pick(TargetOf(output), all.target, pass_.blocks, count, axis_.stride);
    }
    const auto rows_of = [&](Pitched rows, int64_t block, int64_t pitch) {
      return rows.data != nullptr ? Pitched{At(rows, block * rows.pitch).data, pitch} : rows;
    };
    all.rows = count;
    all.count = inner_;
    for (int64_t block = 0; block < pass_.blocks; ++block) {
      all.target = rows_of(TargetOf(output), block, inner_);
      all.seed = rows_of(seed, block, axis_.stride * inner_);
      all.source = rows_of(source, block, axis_.stride * inner_);
      pooler_.combine(all);
    }
  }

  void SegmentsOfColumns(Pitched input, int64_t offset, int64_t width) const {
    // `head` is the total from `cut` up to `reached`. Row i of `tails` is the total of the i + 1
    // positions before `cut`.
    const Pitched head = room_;
    const Pitched tails = {At(room_, width).data, width};
    int64_t segment_end = INT64_MIN;
    int64_t cut = 0;
    int64_t reached = 0;
    for (int64_t output = pass_.first; output < end_; ++output) {
      const Pitched target = At(TargetOf(output), offset);
      const int64_t origin = axis_.origin(output);
      const int64_t begin = std::clamp<int64_t>(origin, 0, axis_.inputs);
      const int64_t end = std::clamp<int64_t>(origin + axis_.kernel, 0, axis_.inputs);
      if (begin == end) {
        EmitEmpty(output, target, width);
        continue;
      }
      if (origin >= segment_end) {
        segment_end = origin + axis_.kernel - (origin + axis_.before) % axis_.kernel;
        reached = cut = std::clamp<int64_t>(segment_end, 0, axis_.inputs);
        if (cut > begin) {
          pooler_.combine({tails, {}, At(input, (cut - 1) * inner_), 1, width, 1, 0});
        }
        if (cut > begin + 1) {
          pooler_.combine({At(tails, width),
                           tails,
                           {At(input, (cut - 2) * inner_).data, -inner_},
                           cut - begin - 1,
                           width,
                           1,
                           0});
        }
      }
      if (end > reached) {
        pooler_.combine({head, reached > cut ? head : Pitched(), At(input, reached * inner_), 1,
                         width, end - reached, inner_});
        reached = end;
      }
      pooler_.combine({target, cut > begin ? At(tails, (cut - 1 - begin) * width) : Pitched(), head,
                       1, width, end > cut ? 1 : 0, 0, ScaleOf(output)});
    }
  }

  const Pooler& pooler_;
  const AxisPass& pass_;
  const PoolAxis& axis_;
  int64_t inner_;
  int64_t end_;
  int64_t whole_begin_;
  int64_t whole_end_;
  Pitched input_;
  Pitched output_;
  Pitched room_;
};

// The sweeps take a few blocks at a time, which stay in the first cache.
void RunCoarsened(const Pooler& pooler, AxisPass pass, const void* input, void* output,
                  void* room) {
  const int64_t blocks = pass.blocks;
  const int64_t input_bytes = pass.axis.inputs * pass.inner * pooler.size;
  const int64_t output_bytes = pass.count * pass.inner * pooler.size;
  const bool has_scales = pooler.divisor != Divisor::kOne && pass.axis.stride == 1;
  if (has_scales) PassRunner(pooler, pass, input, output, room).WriteScales(room);
  const int64_t group = CeilDiv(pooler.sweep, SpanOf(pass) * pass.inner);
  for (int64_t first = 0; first < blocks; first += group) {
    pass.blocks = std::min(group, blocks - first);
    PassRunner(pooler, pass, static_cast<const std::byte*>(input) + first * input_bytes,
               static_cast<std::byte*>(output) + first * output_bytes,
               static_cast<std::byte*>(room) + output_bytes)
        .Coarsened(has_scales ? room : nullptr);
  }
}

}  // namespace

[[gnu::noinline]] PoolAxis::PoolAxis(const Window& window, size_t axis)
    : inputs(window.input[axis]),
      outputs(window.output[axis]),
      kernel(window.kernel[axis]),
      stride(window.strides[axis]),
      dilation(window.dilations[axis]),
      before(window.before[axis]),
      after(window.after[axis]),
      whole_begin(CeilDiv(before, stride)),
      whole_end(CeilDiv(std::max<int64_t>(inputs + before - extent() + 1, 0), stride)) {}

[[gnu::noinline]] int64_t PoolAxis::TapsBefore(int64_t output, int64_t limit) const {
  const int64_t room = std::max<int64_t>(limit - origin(output), 0);
  return std::min(dilation == 1 ? room : CeilDiv(room, dilation), kernel);
}

[[gnu::noinline]] PoolAxis::Inside PoolAxis::InsideOf(int64_t output) const {
  const int64_t skipped = TapsBefore(output, 0);
  return {origin(output) + skipped * dilation, TapsBefore(output, inputs) - skipped};
}

[[gnu::cold]] int64_t RoomFor(const AxisPass& pass) {
  const PoolAxis& axis = pass.axis;
  const int64_t picked = PicksOutputs(pass) ? 2 * pass.blocks * pass.count * axis.stride : 0;
  switch (MethodFor(axis, pass.inner)) {
    case PoolMethod::kSegments:
      return (std::min(axis.kernel, axis.inputs) + 1) * std::min(pass.inner, kSegmentColumns);
    case PoolMethod::kCoarsened:
      return picked + pass.count * pass.inner +
             CheckedCount({2, pass.blocks,
                           std::max(SpanOf(pass), pass.blocks > 1 ? axis.inputs : 0), pass.inner});
    default:
      return picked;
  }
}

void RunPass(const Pooler& pooler, const AxisPass& pass, const void* input, void* output,
             void* room) {
  if (pass.inner == 0) return;
  const PassRunner runner(pooler, pass, input, output, room);
  switch (MethodFor(pass.axis, pass.inner)) {
    case PoolMethod::kSegments:
      return runner.Segments();
    case PoolMethod::kCoarsened:
      return RunCoarsened(pooler, pass, input, output, room);
    default:
      return runner.Direct();
  }
}

}  // namespace tenon::cpu
