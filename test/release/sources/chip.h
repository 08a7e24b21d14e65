// A make-believe accelerator, in place of a vendor's driver. It has memory of its own, and runs
// programs of elementwise instructions.

#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace chip {

using Buffer = std::vector<float>;

enum class Opcode : int { kAdd, kMultiply, kRelu };

// Operands are numbers of buffers. One that is shorter than the result repeats.
struct Instruction {
  Opcode opcode;
  int result;
  int a;
  int b;
};

inline void Execute(std::span<const Instruction> program, std::span<Buffer* const> buffers) {
  for (const Instruction& instruction : program) {
    const Buffer& a = *buffers[instruction.a];
    const Buffer& b = *buffers[instruction.b];
    Buffer& result = *buffers[instruction.result];
    for (size_t i = 0; i < result.size(); ++i) {
      const float x = a[i % a.size()];
      const float y = b[i % b.size()];
      result[i] = instruction.opcode == Opcode::kAdd        ? x + y
                  : instruction.opcode == Opcode::kMultiply ? x * y
                                                            : std::max(x, 0.0F);
    }
  }
}

}  // namespace chip
