// A plan is what the compiler hands to the executor. It is plain data: steps refer to values and to
// providers by their indices, and to operators by their names. For y = Relu(MatMul(x, w)) it holds
//
//   values   0: x    1: w, with its data    2: y
//   steps    tenon.lowered.MatMul <activation = "Relu">, provider 0, inputs {0, 1}, outputs {2}

#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/tensor.h"
#include "core/schema/operation.h"

namespace tenon::core {

using ValueId = int;  // An index into Plan::values.
inline constexpr ValueId kNoValue = -1;

using ProviderId = int;  // A position in the session's list of providers.
inline constexpr ProviderId kHost = -1;

struct PlannedValue {
  std::string name;
  // The element type, and what is known of the shape before a run. A constant has its data too.
  Tensor tensor{kUndefined};
  ProviderId device = kHost;  // The provider in whose memory the value lies.
  // The output of the model that this value's memory becomes, directly or through views and
  // branches, or -1. Such memory must be able to outlive the run.
  int result = -1;
};

// Why a provider declined a node.
struct Refusal {
  std::string provider;
  std::string reason;
};

// Follows the provider's name if it has declined the quantized group around the node.
inline constexpr std::string_view kAsQuantizedGroup = " as a quantized group";

struct Step;

// The steps of one graph: the model's main graph, a branch of an If, or the body of a loop.
struct Block {
  std::vector<ValueId> inputs;
  std::vector<Step> steps;  // In running order.
  std::vector<ValueId> outputs;
  // The outputs that belong to this block, as opposed to constants and values of an outer block.
  std::vector<ValueId> own_outputs;
  // The types and shapes that the model declares for a body's outputs. They are only hints.
  std::vector<Tensor> declared_outputs;
};

struct Step : Operation {
  ProviderId provider = kHost;
  std::vector<ValueId> inputs;   // kNoValue stands for an operand that is left out.
  std::vector<ValueId> outputs;  // Likewise.
  std::vector<Step> body;        // The nodes of a subgraph or a chain, which run as one kernel.
  std::vector<Block> branches;   // The graphs of control flow.
  // Every value that the step or its branches read. A run goes backwards through these lists to
  // find the steps and the inputs that its outputs need.
  std::vector<ValueId> reads;
  std::vector<ValueId> releases;  // The values that no later step reads.
  std::vector<Refusal> refusals;
};

// An input or an output as the model declares it.
struct Port {
  bool has_default() const { return fallback.has_rank(); }

  std::string name;
  Tensor declared{kUndefined};  // A free dimension is kUnknown.
  std::vector<std::string> dim_names{};
  std::vector<std::string>
      dim_denotations{};              // Such as "DATA_BATCH". Only the compiler reads them.
  ElementType key_type = kUndefined;  // The type of a map's keys.
  Tensor fallback{kUndefined};        // The initializer that stands in for an input, if any.
  // The device that alone reads this input or makes this output. The caller may then keep the
  // value on that device.
  ProviderId device = kHost;
};

// A rewrite that the compiler applied or had to give up, for `tenon inspect`.
struct Fusion {
  std::string rewrite;
  std::string node;
  std::string refusal;  // Empty if the rewrite was applied.
};

// All that a session tells its caller about the model, apart from the steps.
struct Interface {
  using Entries = std::vector<std::pair<std::string, std::string>>;

  std::vector<Port> inputs;   // In the order of the main graph's inputs.
  std::vector<Port> outputs;  // Likewise.
  Entries metadata;
  Entries properties;
  std::vector<Fusion> fusions;
};

// Packed weights or compiled code; see PreparedData.
struct PreparedEntry {
  std::string name;
  Tensor bytes{kUndefined};
};

struct Plan : Interface {
  // In a saved plan, a constant has no data if every kernel that reads it has packed it.
  std::vector<PlannedValue> values;
  Block main;
  std::vector<PreparedEntry> prepared;  // Only a saved plan has any.
};

// Returns the position of the port with this name, or fails with the names that there are. `kind`
// is "input" or "output".
size_t FindPort(const std::vector<Port>& ports, std::string_view kind, std::string_view name);

// Refuses a shape that the declaration of an input does not allow.
void RequireShapeFits(const Port& input, Shape shape);

}  // namespace tenon::core
