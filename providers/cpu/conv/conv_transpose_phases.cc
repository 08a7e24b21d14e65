// The lowered ConvTranspose, by sub-pixel decomposition. Outputs that are whole strides apart form
// a phase, and get their sums from the same taps. Each phase is therefore an ordinary convolution,
// and nothing needs to be scattered.
//
// For example, with stride 2, four taps and no padding, the even outputs use taps 0 and 2, and the
// odd outputs use taps 1 and 3.

#include <algorithm>
#include <numeric>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/conv/window_rows.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/matmul/gemm.h"

namespace tenon::cpu {
namespace {

Dims OrOnes(const Context& context, std::string_view attribute) {
  const Shape values = context.attributes().Ints(attribute);
  return values.empty() ? Dims::Filled(context.input(1).rank() - 2, 1) : Dims(values);
}

class Upsampling {
 public:
  explicit Upsampling(const PrepareContext& context)
      : inputs_(context.input(1).shape()[0]),
        outputs_(context.input(1).shape()[1]),
        kernel_(context.input(1).shape().subspan(2)),
        strides_(OrOnes(context, "strides")),
        phases_(ElementCount(strides_)),
        activation_(EpilogueActivation(context)) {
    const Dims dilations = OrOnes(context, "dilations");
    const Dims kernel_steps = Strides(kernel_);
    const Dims phase_steps = Strides(strides_);
    for (int64_t index = 0; index < ElementCount(kernel_); ++index) {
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
    tap_size_ = PackedSize(IsaOf(context), inputs_, outputs_);
    weights_ = context.Pack<float>(1, Text("phases ", strides_, dilations),
                                   ElementCount(kernel_) * tap_size_,
                                   [&](float* packed) { Pack(context, packed); });
  }

  void Run(const KernelContext& context) const {
    const Image image(context);
    const Window window = Window::Transposed(context.attributes(), image.space, kernel_);
    ProduceImage(context, image.With(outputs_, window.output), activation_,
                 context.Input<float>(0).data(), context.Output<float>(0).data(),
                 [&](const float* input, float* output, const Epilogue& epilogue) {
                   Run(context, window, image.batch, input, output, epilogue);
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

  void Pack(const Context& context, float* packed) const {
    const int64_t taps = ElementCount(kernel_);
    const Matrix first = {context.input(1).data(), inputs_, outputs_, outputs_ * taps, taps};
    const PanelLayout layout = PanelLayoutOf(IsaOf(context));
    const int64_t panels = layout.count(outputs_);
    context.ParallelFor(std::ssize(phases_) * panels, [&](int64_t task, int) {
      const auto& [first_tap, phase_taps] = phases_[task / panels];
      const int64_t panel = task % panels;
      float* target =
          packed + first_tap * tap_size_ + panel * layout.width * std::ssize(phase_taps) * inputs_;
      for (const Tap& tap : phase_taps) {
        PackPanel(IsaOf(context), first.Advanced(tap.index), panel, target);
        target += inputs_ * layout.width_of(panel, outputs_);
      }
    });
  }

  // On each axis, output o is in phase (o + before) % stride, and the last input that it reads is
  // (o + before) / stride.
  void Run(const Context& context, const Window& window, int64_t batch, const float* input,
           float* output, const Epilogue& epilogue) const {
    const size_t last = kernel_.size() - 1;
    Window padding = window;
    Dims shifts;  // Takes the place of `before` in those formulas, for the padded input.
    for (size_t axis = 0; axis <= last; ++axis) {
      const int64_t stride = strides_[axis];
      const int64_t reach = (window.extent(axis) - 1) / stride * stride;
      padding.before[axis] = CeilDiv(std::max<int64_t>(reach - window.before[axis], 0), stride);
      shifts.push_back(window.before[axis] + padding.before[axis] * stride);
      padding.after[axis] = std::max<int64_t>((window.output[axis] - 1 + shifts[axis]) / stride +
                                                  1 - padding.before[axis] - window.input[axis],
                                              0);
    }
    const PaddedImages images(context, padding, batch, inputs_, input, sizeof(float), 0);
    auto* runs = context.Scratch<int64_t>(ElementCount(kernel_));
    for (int64_t* next = runs; const Phase& phase : phases_) {
      for (const Tap& tap : phase.taps) {
        *next++ = -std::inner_product(tap.back.begin(), tap.back.end(), images.strides.begin() + 1,
                                      int64_t{0});
      }
    }

    // An activation that needs its own pass runs after all phases of a block, since the outputs of
    // one phase are not contiguous.
    const Activation& activation = epilogue.activation;
    const Epilogue early = {epilogue.bias, epilogue.residual,
                            activation.needs_pass() ? Activation() : activation};
    const int64_t width = window.output[last];
    const int64_t stride = strides_[last];
    const int64_t block = 16 * kTileRows * stride;
    const int64_t blocks = CeilDiv(width, block);
    const Dims phase_steps = Strides(strides_);
    ParallelItems(
        context, batch * ElementCount(Shape(window.output).first(last)) * blocks,
        std::min(block, width) * outputs_ * 4, [&](int64_t task) {
          int64_t rest = task / blocks;
          int64_t row_phase = 0;
          const auto* row = static_cast<const float*>(images.data);
          for (size_t axis = last; axis-- > 0; rest /= window.output[axis]) {
            const int64_t position = rest % window.output[axis] + shifts[axis];
            row_phase += position % strides_[axis] * phase_steps[axis];
            row += position / strides_[axis] * images.strides[axis + 1];
          }
          const int64_t begin = task % blocks * block;
          const int64_t end = std::min(begin + block, width);
          for (int64_t x = begin; x < std::min(begin + stride, end); ++x) {
            const auto& [first_tap, taps] = phases_[row_phase + (x + shifts[last]) % stride];
            const int64_t element = (task / blocks * width + x) * outputs_;
            const FloatWeights weights(IsaOf(context), std::ssize(taps) * inputs_, outputs_,
                                       weights_ + first_tap * tap_size_);
            weights.MultiplyHere(
                {.rows = CeilDiv(end - x, stride),
                 .columns = outputs_,
                 .depth = weights.depth(),
                 .a = row + rest * images.strides[0] + (x + shifts[last]) / stride * inputs_,
                 .a_stride = inputs_,
                 .runs = {runs + first_tap, taps.size()},
                 .c = output + element,
                 .c_stride = stride * outputs_,
                 .epilogue = early.From(0, element)});
          }
          float* written = output + (task / blocks * width + begin) * outputs_;
          if (activation.needs_pass()) {
            Activate(IsaOf(context), activation, written, written, (end - begin) * outputs_);
          }
        });
  }

  int64_t inputs_;
  int64_t outputs_;
  Dims kernel_;
  Dims strides_;
  std::vector<Phase> phases_;
  Activation activation_;
  int64_t tap_size_;
  const float* weights_;
};

}  // namespace

void CheckUpsampling(PrepareContext& context) {
  CheckEpilogue(context);
  Require(HasConstantFilter(context, 1) && Groups(context) == 1,
          "it takes constant weights of one group");
  const auto is_small = [](int64_t value) { return value >= 1 && value <= 32; };
  for (const char* name : {"strides", "dilations"}) {
    const Dims values = OrOnes(context, name);
    Require(values.size() == context.input(1).rank() - 2 && values.size() <= 3 &&
                std::ranges::all_of(values, is_small),
            "it takes up to three ", name, " of at most 32");
  }
}

Kernel MakeUpsampling(PrepareContext& context) {
  return {.run = [upsampling = Upsampling(context)](KernelContext& run) { upsampling.Run(run); },
          .in_place = {1U << kResidualInput}};
}

}  // namespace tenon::cpu
