// A subgraph as a list of kernels, each a producer with the elementwise nodes that follow it.

#pragma once

#include <cstddef>
#include <string>
#include <tenon/node.hpp>
#include <vector>

#include "providers/opencl/device/tiles.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// A run has a buffer in each slot: the subgraph's inputs, then its outputs, then its own values.
using Slot = size_t;

// An input or output of a node in the body.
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

  Port origin;  // The producer's output.
  Producer producer;
  std::vector<Kernel> kernels{};    // For each of the producer's templates.
  std::vector<Operand> operands{};  // Of the epilogue.
  Slot result = 0;
  ElementType storage = kUndefined;  // Of the result.
  std::vector<Slot> releases{};
};

struct Schedule {
  std::vector<Task> tasks;
  size_t slot_count = 0;
  // Inputs that continue a chain, which is right only if their nodes' outputs are no larger.
  std::vector<Port> assumptions;
};

struct ScheduleSettings {
  const Tiles& tiles;
  std::vector<ElementType> input_storage;
  bool stores_halves;
  bool may_assume;  // Free sizes seldom prove that two operands have one shape.
};

Schedule MakeSchedule(const NodeView& subgraph, const ScheduleSettings& settings);

}  // namespace tenon::opencl
