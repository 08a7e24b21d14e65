// AveragePool, LpPool and MaxPool, standard or lowered. The global pools are in reduce/.
//
// A window is a box, so it is pooled along one axis after another. Either layout is a batch of
// [space..., inner]: with the channels last `inner` is their number, and otherwise it is 1.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <type_traits>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/pool/axis_pass.h"
#include "providers/cpu/pool/pool_indices.h"

namespace tenon::cpu {
namespace {

// Divides a pool into tiles that go through all passes while they are in the cache. A tile is
// several small images, or a band of a large one along its first axis.
class PoolPlan {
 public:
  // A run makes only one plan, so `cold` has this compiled for size.
  [[gnu::cold]] explicit PoolPlan(const KernelContext& context) {
    const Image image(context);
    const Window window(context.attributes(), image.space);
    images_ = image.batch * (image.channels_last ? 1 : image.channels);
    int64_t inner = image.channels_last ? image.channels : 1;
    // Leading axes along which nothing is pooled only multiply the images.
    size_t first = 0;
    for (; first + 1 < image.space.size() && IsIdle(PoolAxis(window, first)); ++first) {
      images_ *= image.space[first];
    }
    size_t last = image.space.size();
    for (; last - 1 > first && IsIdle(PoolAxis(window, last - 1)); --last) {
      inner *= image.space[last - 1];
    }
    rank_ = last - first;
    int64_t widest = inner;  // The most elements that one position of the first axis ever has.
    output_row_ = inner;
    for (size_t i = rank_; i-- > 0;) {
      axes_[i] = PoolAxis(window, first + i);
      inners_[i] = inner;
      inner *= axes_[i].inputs;
      if (i == 0) break;
      widest = CheckedCount({widest, std::max(axes_[i].inputs, axes_[i].outputs)});
      output_row_ *= axes_[i].outputs;
    }

    const PoolAxis& top = axes_[0];
    const int64_t row = std::max<int64_t>(widest, 1);
    const int64_t rows = CachesOf(context).level1 / 2 / row / top.stride;
    // A band reads its neighbours' rows too, so it is at least twice as long as a window.
    band_ = std::min(std::max(rows, top.kernel > 5 ? 2 * top.extent() / top.stride + 1 : 1),
                     top.outputs);
    stack_ = std::clamp<int64_t>(rows / std::max(top.outputs, top.inputs / top.stride), 1, images_);
    buffer_ = rank_ > 1 ? Aligned(CheckedCount({stack_, band_, row})) : 0;
    ForEachPass(stack_, 0, band_, [&](size_t, const AxisPass& pass) {
      room_ = std::max(room_, Aligned(RoomFor(pass)));
    });
    cost_ = stack_ * band_ * row;
  }

  void Run(const Context& context, const Pooler& pooler, const void* input, void* output) const {
    const PoolAxis& top = axes_[0];
    const int64_t bands = CeilDiv(top.outputs, band_);
    const int64_t tiles = CeilDiv(images_, stack_) * bands;
    const int64_t tasks = std::clamp<int64_t>(
        tiles / CeilDiv(8192, cost_), 1,
        context.threads() == 1 ? 1 : std::min<int64_t>(8 * context.threads(), tiles));
    const int64_t own_bytes = (2 * buffer_ + room_) * pooler.size;
    auto* scratch = context.Scratch<std::byte>(own_bytes * context.threads());
    context.ParallelFor(tasks, [&](int64_t task, int worker) {
      std::byte* own = scratch + worker * own_bytes;
      for (int64_t tile = tiles * task / tasks; tile < tiles * (task + 1) / tasks; ++tile) {
        const int64_t image = tile / bands * stack_;
        const int64_t first = tile % bands * band_;
        const void* source =
            static_cast<const std::byte*>(input) + image * top.inputs * inners_[0] * pooler.size;
        std::byte* result = static_cast<std::byte*>(output) +
                            (image * top.outputs + first) * output_row_ * pooler.size;
        ForEachPass(std::min(stack_, images_ - image), first, std::min(band_, top.outputs - first),
                    [&](size_t i, const AxisPass& pass) {
                      void* target = i + 1 == rank_ ? result : own + i % 2 * buffer_ * pooler.size;
                      RunPass(pooler, pass, source, target, own + 2 * buffer_ * pooler.size);
                      source = target;
                    });
      }
    });
  }

 private:
  static bool IsIdle(const PoolAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.outputs == axis.inputs;
  }
  static int64_t Aligned(int64_t count) { return CeilDiv(count, 64) * 64; }

  void ForEachPass(int64_t blocks, int64_t first, int64_t count,
                   absl::FunctionRef<void(size_t, const AxisPass&)> body) const {
    for (size_t i = 0; i < rank_; ++i) {
      const AxisPass pass = {axes_[i], blocks, inners_[i], i == 0 ? first : 0,
                             i == 0 ? count : axes_[i].outputs};
      body(i, pass);
      blocks *= pass.count;
    }
  }

  std::array<PoolAxis, TENON_MAX_RANK> axes_;
  std::array<int64_t, TENON_MAX_RANK> inners_;  // The elements after each axis, before its pass.
  size_t rank_;
  int64_t images_;
  int64_t output_row_;  // The outputs for one position of the first axis.
  int64_t stack_;       // The images of a tile.
  int64_t band_;        // The outputs of a tile along the first axis.
  int64_t cost_;
  int64_t buffer_;  // The elements of each of the two buffers between passes.
  int64_t room_ = 0;
};

// The passes give NaN for a window that lies wholly in the padding, whose maximum is -infinity.
template <class T>
[[gnu::cold]] void FillEmptyWindows(const KernelContext& context) {
  const Image image(context);
  const Window window(context.attributes(), image.space);
  for (size_t i = 0; i < image.space.size(); ++i) {
    const PoolAxis axis(window, i);
    const AroundAxis around(context.output(0).shape(), i + (image.channels_last ? 1 : 2));
    for (int64_t output = 0; output < axis.outputs; ++output) {
      if (output >= axis.whole_begin) output = std::max(output, axis.whole_end);
      if (output >= axis.outputs || axis.InsideOf(output).taps > 0) continue;
      for (int64_t block = 0; block < around.outer; ++block) {
        std::fill_n(context.Output<T>(0).data() + (block * around.size + output) * around.inner,
                    around.inner, kLowest<T>);
      }
    }
  }
}

template <class T>
void MaxPool(const KernelContext& context) {
  PoolPlan(context).Run(context, PoolerOf<Pooling::kMax, T>(context), context.input(0).data(),
                        context.output(0).data());
  if constexpr (std::is_floating_point_v<T>) FillEmptyWindows<T>(context);
}

template <class T>
void AveragePool(const KernelContext& context) {
  const Divisor divisor = context.attributes().Flag("count_include_pad") ? Divisor::kTapsWithPadding
                                                                         : Divisor::kTapsInside;
  PoolPlan(context).Run(context, PoolerOf<Pooling::kSum, T>(context, divisor),
                        context.input(0).data(), context.output(0).data());
}

// Writes |x|^p. The exponents 1, 2 and 1/2 need no call to pow.
template <class From, class To>
void RaiseMagnitudes(const Context& context, const From* x, To* y, int64_t count, double p) {
  ParallelRanges(context, count, 4, [=](int64_t begin, int64_t end) {
    const auto map = [&](auto power) {
      for (int64_t i = begin; i < end; ++i) y[i] = static_cast<To>(power(std::abs(double{x[i]})));
    };
    if (p == 1) return map([](double size) { return size; });
    if (p == 2) return map([](double size) { return size * size; });
    if (p == 0.5) return map([](double size) { return std::sqrt(size); });
    map([=](double size) { return std::pow(size, p); });
  });
}

// The powers are summed in double, where those of a float32 neither overflow nor vanish.
template <class T>
void LpPool(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const double p =
      context.opset() < 2 ? attributes.Float("p") : static_cast<double>(attributes.Int("p"));
  Require(p > 0, "p is not positive");
  const std::span<const T> input = context.Input<T>(0);
  const std::span<T> output = context.Output<T>(0);
  auto* powers = context.Scratch<double>(std::ssize(input));
  auto* sums = context.Scratch<double>(std::ssize(output));
  RaiseMagnitudes(context, input.data(), powers, std::ssize(input), p);
  PoolPlan(context).Run(context, PoolerOf<Pooling::kSum, double>(context), powers, sums);
  RaiseMagnitudes(context, sums, output.data(), std::ssize(output), 1 / p);
}

}  // namespace

Kernel MakeAveragePool(PrepareContext& context) {
  return KernelByType<kOnnxAveragePoolTypes | kLoweredAveragePoolTypes>(
      context, []<class T> { return AveragePool<T>; });
}

Kernel MakeLpPool(PrepareContext& context) {
  return KernelByType<kOnnxLpPoolTypes>(context, []<class T> { return LpPool<T>; });
}

Kernel MakeMaxPool(PrepareContext& context) {
  if (context.output(1)) {
    return KernelByType<kOnnxMaxPoolTypes>(context, []<class T> { return MaxPoolWithIndices<T>; });
  }
  return KernelByType<kOnnxMaxPoolTypes | kLoweredMaxPoolTypes>(context,
                                                                []<class T> { return MaxPool<T>; });
}

}  // namespace tenon::cpu
