// What an elementwise function works on.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tenon::cpu {

// A stretch of the innermost axis. Operand 0 is the output.
struct Row {
  static constexpr size_t kMaxOperands = 6;

  template <class T>
  T* at(size_t operand) const {
    return static_cast<T*>(data[operand]);
  }

  int64_t count;
  std::array<void*, kMaxOperands> data;
  std::array<int64_t, kMaxOperands> steps;
};

using RowFunction = void (*)(const Row&);

}  // namespace tenon::cpu
