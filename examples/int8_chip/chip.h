// A simulated neural processor, which stands in for a vendor's driver. It computes only in int8, on
// single images of fixed sizes with their channels last, and has room for eight instructions.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace npu {

inline constexpr size_t kMostInstructions = 8;

struct Image {
  int32_t size() const { return height * width * channels; }

  int32_t buffer;  // The program's inputs come first, then its outputs, and then the others.
  int32_t height;
  int32_t width;
  int32_t channels;
  int32_t zero;  // An element stands for (element - zero) * scale.
  float scale;
};

enum class Opcode : int32_t { kConvolve, kMaxPool, kAdd };

struct Instruction {
  Opcode opcode;
  Image x;
  Image other;  // The second operand of kAdd.
  Image y;
  int32_t lowest;  // The bounds of the result.
  int32_t highest;
  int32_t kernel[2];
  int32_t strides[2];
  int32_t pads[2];
  int32_t filters;  // The index of kConvolve's first filter.
};

struct Filter {
  float scale;
  float bias;
  int32_t weights;  // Where its weights start. They are in the order [height, width, channels].
};

struct Program {
  std::string Serialize() const {
    std::string bytes;
    const auto append = [&](const auto& items) {
      const uint64_t count = items.size();
      bytes.append(reinterpret_cast<const char*>(&count), sizeof(count));
      bytes.append(reinterpret_cast<const char*>(items.data()), count * sizeof(items[0]));
    };
    append(instructions);
    append(filters);
    append(weights);
    return bytes;
  }

  static Program Parse(const std::string& bytes) {
    Program program;
    const char* next = bytes.data();
    const auto take = [&](auto& items) {
      uint64_t count = 0;
      std::memcpy(&count, next, sizeof(count));
      items.resize(count);
      next += sizeof(count);
      std::copy_n(next, count * sizeof(items[0]), reinterpret_cast<char*>(items.data()));
      next += count * sizeof(items[0]);
    };
    take(program.instructions);
    take(program.filters);
    take(program.weights);
    return program;
  }

  std::vector<Instruction> instructions;
  std::vector<Filter> filters;
  std::vector<int8_t> weights;
};

// One element of a convolution's or a pool's result, as a real number.
inline float Slide(const Program& program, const Instruction& step, const int8_t* x, int32_t row,
                   int32_t column, int32_t channel) {
  const bool is_pool = step.opcode == Opcode::kMaxPool;
  const Filter filter = is_pool ? Filter{1, 0, 0} : program.filters[step.filters + channel];
  int32_t total = is_pool ? INT8_MIN - step.x.zero : 0;
  for (int32_t tap = 0; tap < step.kernel[0] * step.kernel[1]; ++tap) {
    const int32_t i = row * step.strides[0] - step.pads[0] + tap / step.kernel[1];
    const int32_t j = column * step.strides[1] - step.pads[1] + tap % step.kernel[1];
    if (i < 0 || i >= step.x.height || j < 0 || j >= step.x.width) continue;
    const int8_t* pixel = x + (i * step.x.width + j) * step.x.channels;
    if (is_pool) total = std::max(total, pixel[channel] - step.x.zero);
    for (int32_t c = 0; !is_pool && c < step.x.channels; ++c) {
      total +=
          (pixel[c] - step.x.zero) * program.weights[filter.weights + tap * step.x.channels + c];
    }
  }
  return static_cast<float>(total) * step.x.scale * filter.scale + filter.bias;
}

// `buffers` has the program's inputs and outputs.
inline void Execute(const Program& program, std::vector<int8_t*> buffers) {
  std::vector<std::vector<int8_t>> inner;
  for (const Instruction& step : program.instructions) {
    if (step.y.buffer == std::ssize(buffers)) {
      buffers.push_back(inner.emplace_back(step.y.size()).data());
    }
    const auto real = [&](const Image& image, int32_t index) {
      return static_cast<float>(buffers[image.buffer][index] - image.zero) * image.scale;
    };
    for (int32_t i = 0; i < step.y.size(); ++i) {
      const int32_t pixel = i / step.y.channels;
      const float result = step.opcode == Opcode::kAdd
                               ? real(step.x, i) + real(step.other, i)
                               : Slide(program, step, buffers[step.x.buffer], pixel / step.y.width,
                                       pixel % step.y.width, i % step.y.channels);
      const float level = std::nearbyint(result / step.y.scale) + static_cast<float>(step.y.zero);
      buffers[step.y.buffer][i] = static_cast<int8_t>(
          std::clamp(level, static_cast<float>(step.lowest), static_cast<float>(step.highest)));
    }
  }
}

}  // namespace npu
