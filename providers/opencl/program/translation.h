// The three forms into which a node is translated: producers, a function or a view.

#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <tenon/node.hpp>
#include <variant>
#include <vector>

namespace tenon::opencl {

class Launcher;

// The source of a kernel, before the types of its operands and its epilogue are known.
struct Template {
  std::vector<std::string_view> files;  // Names of files in cl/, without the suffix.
  std::string defines;
  // The indices of the node's inputs that LOAD0, LOAD1 and so on read. An input may be absent.
  std::vector<size_t> inputs;
  size_t group_size;
};

// Computes one output of a node with kernels of its own. All its templates are compiled while the
// session opens, and `launch` chooses among them in each run.
struct Producer {
  std::vector<Template> templates;
  std::function<void(const Launcher&)> launch;
};

// An elementwise node. It has no kernel of its own, and runs in the epilogue of a producer.
struct Function {
  // In OpenCL C, with $0 to $9 for the node's inputs.
  std::string expression;
  // Whether the inputs after the first hold one value for each channel, on axis 1.
  bool has_channels = false;
};

// A node that only gives its first input another shape.
struct View {};

using Translation = std::variant<std::vector<Producer>, Function, View>;

inline Translation Produce(Producer producer) { return std::vector{std::move(producer)}; }

template <class... Parts>
std::string Define(std::string_view name, const Parts&... parts) {
  return Text("#define ", name, " ", parts..., "\n");
}

// An OpenCL C expression for exactly this number.
std::string Literal(float value);

}  // namespace tenon::opencl
