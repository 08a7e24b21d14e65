#include "providers/cpu/elementwise/program.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/fixed_array.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/dispatch.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {
namespace {

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

// Writes each of `count` elements `copies` times. This stores 16 bytes at a time, and may pass the
// end of the target by that much.
template <class Element>
void RepeatEach(const std::byte* source, int64_t count, int64_t copies, std::byte* target) {
  constexpr int64_t kSize = sizeof(Element);
  for (int64_t i = 0; i < count; ++i, target += copies * kSize) {
    Element element;
    std::memcpy(&element, source + i * kSize, kSize);
    std::array<Element, 16 / kSize> pattern;
    pattern.fill(element);
    int64_t done = 0;
    do {
      std::memcpy(target + done, &pattern, 16);
      asm("");  // Unrolling this loop would slow the short rows down.
    } while ((done += 16) < copies * kSize);
  }
}

// Writes out a broadcast tensor, which has this shape and these strides. Returns the end.
std::byte* WriteOut(const std::byte* source, int64_t size, Shape shape, Shape strides,
                    std::byte* target) {
  const int64_t bytes = ElementCount(shape) * size;
  if (shape.size() == 1 && strides[0] == 1) {
    std::memcpy(target, source, bytes);
  } else if (shape.size() == 1 || (shape.size() == 2 && strides[0] == 1 && strides[1] == 0)) {
    const auto repeat = size == 1   ? RepeatEach<uint8_t>
                        : size == 2 ? RepeatEach<uint16_t>
                        : size == 4 ? RepeatEach<uint32_t>
                        : size == 8 ? RepeatEach<uint64_t>
                                    : RepeatEach<std::array<uint64_t, 2>>;
    repeat(source, shape.size() == 1 ? 1 : shape[0], shape.back(), target);
  } else if (strides[0] == 0) {
    int64_t done = WriteOut(source, size, shape.subspan(1), strides.subspan(1), target) - target;
    for (; done < bytes; done *= 2) {
      std::memcpy(target + done, target, std::min(done, bytes - done));
    }
  } else {
    std::byte* next = target;
    for (int64_t i = 0; i < shape[0]; ++i, source += strides[0] * size) {
      next = WriteOut(source, size, shape.subspan(1), strides.subspan(1), next);
    }
  }
  return target + bytes;
}

}  // namespace

// One run of a program. It merges the axes along which every input is contiguous, and cuts the
// result into strips. A strip has up to `step_` indices of the axis `split_`, and all of each later
// axis.
class Evaluation {
 public:
  Evaluation(const Program& program, const KernelContext& context, TensorView result)
      : program_(program), result_size_(SizeOf(result.type())), inputs_(program.input_count_) {
    MergeAxes(context, result.shape());
    ChooseStrips(CachesOf(context));
  }

  // The elements in one index of the split axis. A range must start and end at a multiple of this.
  int64_t grain() const { return grain_; }
  int64_t strip() const { return strip_; }

  // Computes the elements from `begin` to `end` into `target`.
  void Run(int64_t begin, int64_t end, std::byte* target) const {
    const size_t lines = strip_ * widest_ / sizeof(CacheLine) + 1;
    const size_t buffers = program_.steps_.size() > 1 ? Program::kBuffers : 0;
    absl::FixedArray<CacheLine, 512> memory((buffers + written_out_) * lines);
    absl::FixedArray<Operand, 8> operands(inputs_.size());
    for (size_t i = 0, next = buffers; i < inputs_.size(); ++i) {
      operands[i] = {.buffer =
                         inputs_[i].access == kWrittenOut ? memory[lines * next++].bytes : nullptr};
    }

    Dims position = Shape(shape_).first(split_ + 1);
    for (int64_t axis = split_, rest = begin / grain_; axis >= 0; --axis) {
      position[axis] = axis == 0 ? rest : rest % shape_[axis];
      if (axis > 0) rest /= shape_[axis];
    }
    for (int64_t left = (end - begin) / grain_; left > 0;) {
      const int64_t indices = std::min({step_, shape_[split_] - position[split_], left});
      for (size_t i = 0; i < inputs_.size(); ++i) {
        Locate(inputs_[i], position, indices, operands[i]);
      }
      RunSteps(operands.data(), memory.data(), lines, indices * grain_, target);
      target += indices * grain_ * result_size_;
      left -= indices;
      position[split_] += indices;
      for (int64_t axis = split_; axis > 0 && position[axis] == shape_[axis]; --axis) {
        position[axis] = 0;
        ++position[axis - 1];
      }
    }
  }

 private:
  // How the elements of a strip lie in an input.
  enum Access : uint8_t { kRepeated, kContiguous, kWrittenOut };

  struct Input {
    const std::byte* data = nullptr;
    int64_t size = 0;
    Access access = kRepeated;
    Dims strides;
  };

  // An input's elements for the current strip.
  struct Operand {
    const std::byte* data;
    std::byte* buffer;
    // What the buffer holds. A bias for a short last axis is written out only once.
    const std::byte* written_from;
    int64_t written_indices;
  };

  void MergeAxes(const KernelContext& context, Shape full) {
    const int64_t count = ElementCount(full);
    bool is_flat = true;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorView input = context.input(i);
      const int64_t own = input ? input.count() : 1;
      inputs_[i].strides.push_back(own == 1 ? 0 : 1);
      if (!input) continue;
      inputs_[i].data = static_cast<const std::byte*>(input.data());
      inputs_[i].size = static_cast<int64_t>(SizeOf(input.type()));
      is_flat = is_flat && (own == 1 || own == count);
    }
    if (is_flat) return shape_.push_back(count);

    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool is_scalar = inputs_[i].strides[0] == 0;
      inputs_[i].strides =
          BroadcastStrides(is_scalar ? Shape() : context.input(i).shape(), full.size());
    }
    for (size_t axis = 0; axis < full.size(); ++axis) {
      if (full[axis] == 1) continue;
      const auto continues = [&](const Input& input) {
        return input.strides[shape_.size() - 1] == input.strides[axis] * full[axis];
      };
      if (shape_.empty() || !std::ranges::all_of(inputs_, continues)) shape_.push_back(1);
      shape_.back() *= full[axis];
      for (Input& input : inputs_) input.strides[shape_.size() - 1] = input.strides[axis];
    }
  }

  // The operands of a strip fill about half of the level-1 cache. A row of kLongRow elements repays
  // the calls of the row functions by itself.
  void ChooseStrips(Caches caches) {
    constexpr int64_t kLongRow = 256;
    constexpr int64_t kLongestStrip = 1024;
    int64_t bytes = 3 * result_size_;
    for (const Input& input : inputs_) {
      bytes += input.size;
      widest_ = std::max(widest_, input.size);
    }
    strip_ = std::clamp(2 * caches.level1 / bytes / kLongRow * kLongRow, kLongRow, kLongestStrip);
    split_ = std::ssize(shape_) - 1;
    while (split_ > 0 && grain_ * shape_[split_] < kLongRow) grain_ *= shape_[split_--];
    const bool needs_buffers = grain_ > 1 || program_.steps_.size() > 1;
    step_ = needs_buffers ? strip_ / grain_ : shape_.back();

    for (Input& input : inputs_) {
      const Shape strides = Shape(input.strides).subspan(split_, shape_.size() - split_);
      const auto zeros = std::ranges::count(strides, 0);
      input.access = zeros == 0                     ? kContiguous
                     : zeros == std::ssize(strides) ? kRepeated
                                                    : kWrittenOut;
      if (input.access == kWrittenOut) ++written_out_;
    }
  }

  void Locate(const Input& input, Shape position, int64_t indices, Operand& operand) const {
    int64_t offset = 0;
    for (int64_t axis = 0; axis <= split_; ++axis) offset += position[axis] * input.strides[axis];
    const std::byte* first = input.data + offset * input.size;
    operand.data = input.access == kWrittenOut ? operand.buffer : first;
    if (input.access != kWrittenOut) return;
    if (first == operand.written_from && indices <= operand.written_indices) return;
    Dims shape = Shape(shape_).subspan(split_);
    shape[0] = indices;
    WriteOut(first, input.size, shape, Shape(input.strides).subspan(split_), operand.buffer);
    operand.written_from = first;
    operand.written_indices = indices;
  }

  // A step whose operands are all repeated computes one element, which is then repeated too. Only
  // the last step writes to the target, which may be the memory of an input.
  void RunSteps(const Operand* operands, CacheLine* memory, size_t lines, int64_t count,
                std::byte* target) const {
    std::array<int64_t, Program::kBuffers> buffer_steps = {};
    for (const Program::Step& step : program_.steps_) {
      Row row;
      int64_t varies = 0;
      for (size_t i = 1; const auto& [kind, index] : step.sources) {
        if (kind == Program::Source::kInput) {
          row.data[i] = const_cast<std::byte*>(operands[index].data);
          row.steps[i] = inputs_[index].access == kRepeated ? 0 : 1;
        } else if (kind == Program::Source::kStrip) {
          row.data[i] = memory + index * lines;
          row.steps[i] = buffer_steps[index];
        } else {
          row.data[i] = const_cast<std::byte*>(program_.parameters_[index].data());
          row.steps[i] = 0;
        }
        varies |= row.steps[i++];
      }
      row.count = varies != 0 ? count : 1;
      row.data[0] = &step == &program_.steps_.back() ? target : memory[step.buffer * lines].bytes;
      row.steps[0] = 1;
      buffer_steps[step.buffer] = varies;
      step.function(row);
    }
  }

  const Program& program_;
  int64_t result_size_;
  absl::FixedArray<Input, 4> inputs_;
  Dims shape_;
  int64_t widest_ = 8;  // No step makes larger elements than these, or than an input has.
  int64_t strip_ = 0;
  int64_t split_ = 0;
  int64_t grain_ = 1;
  int64_t step_ = 0;
  size_t written_out_ = 0;
};

Program::Source Program::Add(Step step, size_t held) {
  while (step.buffer == held || (!steps_.empty() && step.buffer == steps_.back().buffer)) {
    ++step.buffer;
  }
  for (const auto& [kind, index] : step.sources) {
    if (kind == Source::kInput) input_count_ = std::max(input_count_, index + 1);
  }
  steps_.push_back(std::move(step));
  return {Source::kStrip, steps_.back().buffer};
}

Program::Source Program::Add(RowFunction function, std::initializer_list<Source> sources) {
  return Add({function, sources, 0}, kBuffers);
}

Program::Source Program::Append(const Program& other, std::span<const Source> inputs) {
  const size_t held = steps_.empty() ? kBuffers : steps_.back().buffer;
  Source result = {};
  for (Step step : other.steps_) {
    for (Source& source : step.sources) {
      source = source.kind == Source::kInput ? inputs[source.index]
               : source.kind == Source::kStrip
                   ? result
                   : Source{source.kind, parameters_.size() + source.index};
    }
    step.buffer = 0;
    result = Add(std::move(step), held);
  }
  parameters_.insert(parameters_.end(), other.parameters_.begin(), other.parameters_.end());
  return result;
}

void Program::operator()(const KernelContext& context) const {
  const TensorView output = context.output(0);
  const Evaluation evaluation(*this, context, output);
  const int64_t grain = evaluation.grain();
  const int64_t cost = grain * std::ssize(steps_);
  ParallelRanges(context, output.count() / grain, cost, [&](int64_t begin, int64_t end) {
    auto* first = static_cast<std::byte*>(output.data()) + begin * grain * SizeOf(output.type());
    evaluation.Run(begin * grain, end * grain, first);
  });
}

// The grain and the length are both products of trailing axes, so one is a multiple of the other.
void Program::RunInPieces(const KernelContext& context, TensorView result, int64_t length,
                          UseRows use) const {
  const Evaluation evaluation(*this, context, result);
  const int64_t unit = std::max(evaluation.grain(), length);
  const int64_t piece = CeilDiv(4 * evaluation.strip(), unit) * unit;
  const int64_t count = result.count();
  const int64_t bytes = piece * static_cast<int64_t>(SizeOf(result.type()));
  const int64_t pieces = CeilDiv(count, piece);
  auto* buffers = context.Scratch<std::byte>(context.threads() * bytes);
  context.ParallelFor(pieces, [&](int64_t index, int worker) {
    const int64_t begin = index * piece;
    const int64_t end = std::min(begin + piece, count);
    evaluation.Run(begin, end, buffers + worker * bytes);
    use(begin / length, (end - begin) / length, buffers + worker * bytes);
  });
}

Kernel ElementwiseKernel(size_t arity, RowFunction function) {
  Program program;
  const auto input = Program::Input;
  if (arity == 1) program.Add(function, {input(0)});
  if (arity == 2) program.Add(function, {input(0), input(1)});
  if (arity == 3) program.Add(function, {input(0), input(1), input(2)});
  return std::move(program).AsKernel();
}

}  // namespace tenon::cpu
