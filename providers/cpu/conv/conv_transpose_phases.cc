// The lowered ConvTranspose, by sub-pixel decomposition. Outputs that are whole strides apart form
// a phase, and get their sums from the same taps. Each phase is therefore an ordinary convolution,
// and nothing needs to be scattered.
//
// For example, with stride 2, four taps and no padding, the even outputs use taps 0 and 2, and the
// odd outputs use taps 1 and 3. Both read the same inputs, since the stride divides the kernel. If
// there are few channels, such neighbours along the last axis are "joined": they are computed as
// one pixel with more channels.

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/conv/depthwise_row.h"
#include "providers/cpu/conv/narrow_weights.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/matmul/gemm.h"

namespace tenon::cpu {
namespace {

class Upsampling {
 public:
  explicit Upsampling(const PrepareContext& context)
      : isa_(IsaOf(context)),
        layout_(PanelLayoutOf(isa_)),
        groups_(Groups(context)),
        inputs_(context.input(1).shape()[0]),
        outputs_(context.input(1).shape()[1] * groups_),
        kernel_(context.input(1).shape().subspan(2)),
        strides_(AxisSteps(context, "strides")),
        phases_(ElementCount(strides_)),
        activation_(EpilogueActivation(context)) {
    const Dims dilations = AxisSteps(context, "dilations");
    if (groups_ == 1 && outputs_ % layout_.width != 0 && dilations.back() == 1 &&
        kernel_.back() % strides_.back() == 0) {
      joined_ = strides_.back();
    }
    FindPhases(dilations);
    const void* source = context.input(1).data();
    const int64_t taps = ElementCount(kernel_);
    const int64_t group = inputs_ / groups_;
    if (groups_ > 1 && inputs_ == outputs_ && layout_.lanes % group == 0) {
      const auto weight = [&](int64_t output, int64_t input, int64_t tap) {
        const int64_t own = output % group;
        return UnalignedFloat(source, ((output - own + input) * group + own) * taps + tap);
      };
      depthwise_.emplace(Packer(context), 1, "depthwise phases", outputs_, group, taps, weight);
      return;
    }
    is_narrow_ = NarrowWeights::Pays(isa_, group, 1, columns());
    tap_size_ = inputs_ * (is_narrow_ ? columns() : layout_.padded(columns()));
    weights_ = context.Pack<float>(1, Text("phases ", strides_, dilations, groups_),
                                   taps / joined_ * tap_size_,
                                   [&](float* packed) { Pack(context, packed); });
  }

  void Run(const KernelContext& context) const {
    const Image image(context);
    const Window window = Window::Transposed(context.attributes(), image.space, kernel_);
    ProduceImage(context, image.With(outputs_, window.output), activation_,
                 context.Input<float>(0).data(), context.Output<float>(0).data(),
                 [&](const float* input, float* output, const Epilogue& epilogue) {
                   Run(context, {window, image.batch, input, output, epilogue});
                 });
  }

 private:
  struct Tap {
    int64_t index;
    Dims back{};  // On each axis, how far before the last input of its phase this tap reads.
  };
  struct Phase {
    int64_t first_tap = 0;
    std::vector<Tap> taps;
  };
  // The padded input of a run, and where each tap reads it.
  struct Source {
    PaddedImages images;
    Dims shifts;  // Take the place of the window's `before`.
    std::vector<int64_t> offsets{};
    std::vector<KernelRow> kernel_rows{};  // The same offsets, for depthwise weights.
  };

  // The columns of one group's product.
  int64_t columns() const { return joined_ * outputs_ / groups_; }

  void FindPhases(Shape dilations) {
    const Dims kernel_steps = Strides(kernel_);
    const Dims phase_steps = Strides(strides_);
    for (int64_t index = 0; index < ElementCount(kernel_); index += joined_) {
      Tap tap = {index};
      int64_t phase = 0;
      for (size_t axis = 0; axis < kernel_.size(); ++axis) {
        const int64_t reach = index / kernel_steps[axis] % kernel_[axis] * dilations[axis];
        phase += reach % strides_[axis] * phase_steps[axis];
        tap.back.push_back(reach / strides_[axis]);
      }
      phases_[phase].taps.push_back(tap);
    }
    for (size_t i = 1; i < phases_.size(); ++i) {
      phases_[i].first_tap = phases_[i - 1].first_tap + std::ssize(phases_[i - 1].taps);
    }
  }

  // Each phase has a matrix for each group. The narrow format is one of panels with one column.
  void Pack(const Context& context, float* packed) const {
    const PanelLayout layout = is_narrow_ ? PanelLayout{1, 1} : layout_;
    const int64_t panels = layout.count(columns());
    const int64_t taps = ElementCount(kernel_);
    const int64_t inputs = inputs_ / groups_;
    const int64_t outputs = outputs_ / groups_;
    const void* source = context.input(1).data();
    context.ParallelFor(std::ssize(phases_) * groups_ * panels, [&](int64_t task, int) {
      const auto& [first_tap, phase_taps] = phases_[task / panels / groups_];
      const int64_t group = task / panels % groups_;
      const int64_t first = task % panels * layout.width;
      const int64_t width = layout.width_of(task % panels, columns());
      float* target = packed + first_tap * tap_size_ +
                      (group * layout.padded(columns()) + first) * std::ssize(phase_taps) * inputs;
      std::vector<int64_t> offsets;
      for (int64_t j = first; j < std::min(first + width, columns()); ++j) {
        offsets.push_back(j % outputs * taps + j / outputs);
      }
      for (const Tap& tap : phase_taps) {
        for (int64_t c = group * inputs; c < (group + 1) * inputs; ++c) {
          for (const int64_t offset : offsets) {
            *target++ = UnalignedFloat(source, c * outputs * taps + tap.index + offset);
          }
          target = std::fill_n(target, width - std::ssize(offsets), 0.0F);
        }
      }
    });
  }

  // On each axis, output o is in phase (o + shift) % stride, and the last input that it reads is
  // (o + shift) / stride.
  Source PadInput(const Context& context, const ConvolutionRun& run) const {
    const Window& window = run.window;
    Window padding = window;
    Dims shifts;
    for (size_t axis = 0; axis < kernel_.size(); ++axis) {
      const int64_t stride = strides_[axis];
      const int64_t reach = (window.extent(axis) - 1) / stride * stride;
      padding.before[axis] = CeilDiv(std::max<int64_t>(reach - window.before[axis], 0), stride);
      shifts.push_back(window.before[axis] + padding.before[axis] * stride);
      padding.after[axis] = std::max<int64_t>((window.output[axis] - 1 + shifts[axis]) / stride +
                                                  1 - padding.before[axis] - window.input[axis],
                                              0);
    }
    const auto copy = [&](int64_t first, int64_t count, void* target) {
      std::copy_n(run.input + first * inputs_, count * inputs_, static_cast<float*>(target));
    };
    Source source = {
        depthwise_ && inputs_ < layout_.lanes
            ? PaddedImages(context, padding, run.batch, inputs_, copy)
            : PaddedImages(context, padding, run.batch, inputs_, run.input, sizeof(float), 0),
        shifts};
    for (const Phase& phase : phases_) {
      for (const Tap& tap : phase.taps) {
        source.offsets.push_back(-std::inner_product(
            tap.back.begin(), tap.back.end(), source.images.strides.begin() + 1, int64_t{0}));
        source.kernel_rows.push_back({source.offsets.back(), tap.index});
      }
    }
    return source;
  }

  // Computes `count` outputs of one phase along the last axis. `input` is the last pixel that the
  // first of them reads.
  void RunPhase(const Source& source, const Phase& phase, const float* input, int64_t count,
                float* output, const Epilogue& epilogue) const {
    const int64_t step = strides_.back() * outputs_;
    if (depthwise_) {
      return ConvolveRow(
          isa_, *depthwise_,
          {.input = input,
           .kernel_rows = std::span(source.kernel_rows).subspan(phase.first_tap, phase.taps.size()),
           .kernel_width = 1,
           .first = 0,
           .end = count * inputs_,
           .tap_step = 0,
           .window_step = inputs_,
           .count = count,
           .channels = outputs_,
           .output = output,
           .output_step = step,
           .epilogue = epilogue});
    }
    const int64_t depth = std::ssize(phase.taps) * inputs_ / groups_;
    const float* packed = weights_ + phase.first_tap * tap_size_;
    const FloatWeights wide(isa_, depth, columns(), packed);
    const NarrowWeights narrow(isa_, depth, columns(), packed);
    for (int64_t group = 0; group < groups_; ++group) {
      (is_narrow_ ? static_cast<const Weights&>(narrow) : wide)
          .MultiplyHere(
              {.rows = count,
               .columns = columns(),
               .depth = depth,
               .a = input + group * (inputs_ / groups_),
               .a_stride = inputs_,
               .runs = std::span(source.offsets).subspan(phase.first_tap, phase.taps.size()),
               .matrix = group,
               .c = output + group * columns(),
               .c_stride = step,
               .epilogue = epilogue.From(group * columns(), group * columns())});
    }
  }

  // A task is a block of one row of the result. Blocks begin at phase 0, which may lie before the
  // row's first output.
  void Run(const Context& context, const ConvolutionRun& run) const {
    const Source source = PadInput(context, run);
    const size_t last = kernel_.size() - 1;
    const Shape space = run.window.output;
    const int64_t stride = strides_[last];
    const int64_t cropped = source.shifts[last] % stride;
    const int64_t strides_in_row = CeilDiv(cropped + space[last], stride);
    const int64_t blocks =
        CeilDiv(strides_in_row, 16 * kTileRows * CeilDiv(layout_.width, joined_ * outputs_));
    if (space[last] == 0) return;
    const int64_t block = CeilDiv(strides_in_row, blocks) * stride;
    const Dims phase_steps = Strides(strides_);

    // An activation that needs its own pass runs after all phases of a block, since the outputs of
    // one phase are not contiguous.
    const Activation& activation = run.epilogue.activation;
    const Epilogue early = {
        RepeatedBias(context, run.epilogue.bias, outputs_, std::max(columns(), layout_.lanes)),
        run.epilogue.residual, activation.needs_pass() ? Activation() : activation};
    const int64_t tasks = run.batch * ElementCount(space.first(last)) * blocks;
    ParallelRanges(context, tasks, block * outputs_ * 4, [&](int64_t first_task, int64_t end_task) {
      std::vector<float> uncropped;
      for (int64_t task = first_task; task < end_task; ++task) {
        int64_t rest = task / blocks;
        const Phase* phases = phases_.data();
        const auto* row = static_cast<const float*>(source.images.data);
        for (size_t axis = last; axis-- > 0; rest /= space[axis]) {
          const int64_t position = rest % space[axis] + source.shifts[axis];
          phases += position % strides_[axis] * phase_steps[axis];
          row += position / strides_[axis] * source.images.strides[axis + 1];
        }
        row += rest * source.images.strides[0];
        const auto run_phase = [&](int64_t x, int64_t end, float* output,
                                   const Epilogue& epilogue) {
          const int64_t position = x + source.shifts[last];
          RunPhase(source, phases[position % stride], row + position / stride * inputs_,
                   CeilDiv(end - x, stride), output, epilogue);
        };

        const int64_t start = task % blocks * block - cropped;
        const int64_t begin = std::max<int64_t>(start, 0);
        const int64_t end = std::min(start + block, space[last]);
        if (begin >= end) continue;
        const int64_t first = (task / blocks * space[last] + begin) * outputs_;
        const int64_t size = (end - begin) * outputs_;
        float* output = run.output + first;
        if (joined_ > 1 && (start < begin || (end - start) % stride != 0)) {
          uncropped.resize(block * outputs_);
          float* kept = uncropped.data() + (begin - start) * outputs_;
          if (early.residual != nullptr) std::copy_n(early.residual + first, size, kept);
          run_phase(start, end, uncropped.data(),
                    {early.bias, early.residual != nullptr ? uncropped.data() : nullptr,
                     early.activation});
          std::copy_n(kept, size, output);
        } else {
          for (int64_t i = 0; i < std::min(stride, end - begin); i += joined_) {
            run_phase(begin + i, end, output + i * outputs_, early.From(0, first + i * outputs_));
          }
        }
        if (activation.needs_pass()) Activate(isa_, activation, output, output, size);
      }
    });
  }

  Isa isa_;
  PanelLayout layout_;
  int64_t groups_;
  int64_t inputs_;
  int64_t outputs_;
  Dims kernel_;
  Dims strides_;
  std::vector<Phase> phases_;
  Activation activation_;
  int64_t joined_ = 1;
  std::optional<LaneWeights> depthwise_;  // Takes the place of the three fields below.
  bool is_narrow_ = false;
  int64_t tap_size_ = 0;
  const float* weights_ = nullptr;
};

}  // namespace

void CheckUpsampling(PrepareContext& context) {
  constexpr int64_t kMostSteps = 1 << 15;
  CheckEpilogue(context);
  Require(HasConstantFilter(context, 1), "it takes constant weights");
  Require(HasFiniteWeights(context), "it takes finite weights");
  const auto is_small = [](int64_t value) { return value >= 1 && value <= kMostSteps; };
  for (const char* name : {"strides", "dilations"}) {
    const Dims values = AxisSteps(context, name);
    Require(values.size() == context.input(1).rank() - 2 && values.size() <= 3 &&
                std::ranges::all_of(values, is_small) && is_small(ElementCount(values)),
            "it takes up to three ", name, " whose product is at most ", kMostSteps);
  }
}

Kernel MakeUpsampling(PrepareContext& context) {
  return {.run = [upsampling = Upsampling(context)](KernelContext& run) { upsampling.Run(run); },
          .in_place = {1U << kResidualInput}};
}

}  // namespace tenon::cpu
