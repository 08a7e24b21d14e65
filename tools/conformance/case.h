// A small model with its inputs, before it is written in ONNX's format.

#pragma once

#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::conformance {

using Attribute = std::variant<int64_t, float, std::string, Dims, Value>;

struct Node {
  std::string op;
  std::vector<std::string> inputs;  // "" stands for an omitted optional input.
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes{};
};

struct Case {
  int opset = 0;
  bool has_free_sizes = false;  // If true, the model declares only the ranks of inputs and outputs.
  std::deque<Node> nodes{};
  std::vector<Input> constants{};
  std::vector<Input> inputs{};
  std::vector<Input> outputs{};  // These have only names until ComputeOutputs has run.
};

}  // namespace tenon::conformance
