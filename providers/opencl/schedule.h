// Turns a subgraph into a list of tasks. A task is a producer together with the elementwise nodes
// that are fused into its epilogue.
//
// For example, Conv -> Add -> Relu -> MaxPool gives two tasks: Conv with Add and Relu, and then
// MaxPool. An elementwise node that cannot join any producer gets a copy kernel as its producer.

#pragma once

#include <cstddef>
#include <string>
#include <tenon/node.hpp>
#include <vector>

#include "providers/opencl/device/tiles.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// The index of a buffer in a run. The subgraph's inputs come first, then its outputs, and then its
// inner values.
using Slot = size_t;

// An input or an output of a node in the subgraph's body.
struct Port {
  size_t node;
  size_t index;
};

struct Task {
  struct Kernel {
    std::string source;
    std::vector<Slot> inputs;
  };
  struct Operand {
    Port input;
    Slot slot;
    bool is_along_channels;
  };

  Port origin;  // The output that the producer computes.
  Producer producer;
  std::vector<Kernel> kernels{};    // One for each of the producer's templates.
  std::vector<Operand> operands{};  // The tensors that the epilogue reads.
  Slot result = 0;
  ElementType storage = kUndefined;  // The storage type of the result.
  // The slots that no later task uses.
  std::vector<Slot> releases{};
};

struct Schedule {
  std::vector<Task> tasks;
  size_t slot_count = 0;
  // Inputs that were fused although their shapes are unknown. The schedule is valid for a run only
  // if each has as many elements as its node's output.
  std::vector<Port> assumptions;
};

struct ScheduleSettings {
  const Tiles& tiles;
  std::vector<ElementType> input_storage;
  bool stores_halves;
  // Whether to fuse on such assumptions. Unknown sizes seldom prove that two shapes are equal.
  bool may_assume;
};

Schedule MakeSchedule(const NodeView& subgraph, const ScheduleSettings& settings);

}  // namespace tenon::opencl
