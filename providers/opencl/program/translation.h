// What a node can become.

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

// One kernel, before its operands' types and its epilogue are known.
struct Template {
  std::vector<std::string_view> files;  // In cl/, without the suffix.
  std::string defines;
  std::vector<size_t> inputs;  // The node's inputs behind LOAD0 and so on, which may be left out.
  size_t group_size;
};

// Computes one output of a node. All its templates are compiled, and each run chooses among them.
struct Producer {
  std::vector<Template> templates;
  std::function<void(const Launcher&)> launch;
};

// Computes each element from the same one of its broadcast inputs, inside another's kernel.
struct Function {
  std::string expression;     // $0 to $9 stand for the node's inputs.
  bool has_channels = false;  // The inputs after the first lie along axis 1.
};

// Gives its first input another shape.
struct View {};

using Translation = std::variant<std::vector<Producer>, Function, View>;

inline Translation Produce(Producer producer) { return std::vector{std::move(producer)}; }

template <class... Parts>
std::string Define(std::string_view name, const Parts&... parts) {
  return Text("#define ", name, " ", parts..., "\n");
}

// Exactly this number, in OpenCL C.
std::string Literal(float value);

}  // namespace tenon::opencl
