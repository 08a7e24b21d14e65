// A small model with its inputs, before it is written in ONNX's format.

#pragma once

#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::conformance {

// Dims hold at most a number for each axis, so longer lists are vectors.
using Attribute = std::variant<int64_t, float, std::string, Dims, Value, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>>;

struct Node {
  std::string op;
  std::vector<std::string> inputs;  // "" stands for an omitted optional input.
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes{};
  std::string domain{};
};

struct Case {
  int opset = 0;
  bool has_free_sizes = false;  // If true, the model declares only the ranks of inputs and outputs.
  std::map<std::string, int> other_opsets{};  // The version of each domain besides ONNX's own.
  std::deque<Node> nodes{};
  std::vector<Input> constants{};
  std::vector<Input> inputs{};
  std::vector<Input> outputs{};  // These have only names until ComputeOutputs has run.
};

}  // namespace tenon::conformance
