// The engine of all elementwise operators. A node's kernel is a short *program* of row functions,
// and a chain of nodes is their programs joined together.
//
// For Tanh(x * a + b), the engine multiplies a *strip* of about a thousand elements, adds b to that
// strip, applies Tanh to it, and only then starts the next strip. So the intermediate values never
// leave the level-1 cache. A row function sees only operands that are contiguous, or one repeated
// value. If the last axis is short, a strip spans many rows, and the engine writes out the operands
// that broadcast within it.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "providers/cpu/common/strided.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

class Program {
 public:
  // Where a row function finds an operand.
  struct Source {
    enum Kind : uint8_t { kInput, kStrip, kParameter };

    Kind kind;
    size_t index;  // The node's input, the strip's buffer, or the first word of the parameter.
  };

  static Source Input(size_t index) { return {Source::kInput, index}; }

  // Stores a value that a row function gets as a repeated operand, such as an attribute.
  template <class T>
  Source Parameter(const T& value) {
    const size_t first = parameters_.size();
    parameters_.resize(first + CeilDiv(sizeof(T), sizeof(Word)));
    std::memcpy(&parameters_[first], &value, sizeof(T));
    return {Source::kParameter, first};
  }

  // Appends a step, and returns its result, which only the next step may read. The last step's
  // result is the program's.
  Source Add(RowFunction function, std::initializer_list<Source> sources);

  // Appends all steps of another node's program, whose input i is `inputs[i]` here. Any of those
  // may be the result of the last call.
  Source Append(const Program& other, std::span<const Source> inputs);

  // Makes a kernel that runs the program. Its output may overwrite any input.
  Kernel AsKernel() && { return {std::move(*this), {UINT32_MAX}}; }
  void operator()(const KernelContext& context) const;

  // Computes `result`, which has a shape but no memory, a piece at a time and on all threads. Each
  // call of `use` gets a whole number of rows of `length` elements.
  using UseRows = absl::FunctionRef<void(int64_t first_row, int64_t rows, const void* data)>;
  void RunInPieces(const KernelContext& context, TensorView result, int64_t length,
                   UseRows use) const;

 private:
  friend class Evaluation;
  using Word = std::array<std::byte, 8>;
  // A step reads the previous step's result and the previous node's, and writes a third buffer.
  static constexpr size_t kBuffers = 3;

  struct Step {
    RowFunction function;
    absl::InlinedVector<Source, Row::kMaxOperands - 1> sources;
    size_t buffer;
  };

  Source Add(Step step, size_t held);

  std::vector<Step> steps_;
  std::vector<Word> parameters_;
  size_t input_count_ = 0;  // The later inputs, such as CastLike's second, need not broadcast.
};

// Makes the kernel of one row function, whose operands are the node's first `arity` inputs.
Kernel ElementwiseKernel(size_t arity, RowFunction function);

}  // namespace tenon::cpu
