#pragma once

#include <cstdint>
#include <vector>

#include "core/graph/graph.h"
#include "core/runtime/call.h"
#include "core/runtime/provider.h"

namespace tenon::core {

struct Step;

// The steps of one graph.
struct Block {
  const Graph* graph = nullptr;
  std::vector<Step> steps;
  std::vector<int> own_outputs{};  // The slots of the outputs that are made in this block.
};

struct Step {
  const Node* node;
  size_t index;   // Among all steps, in the order of ForEachNode.
  size_t number;  // As in TenonSessionStep, which also counts the nodes inside subgraphs.
  Kernel kernel{};
  std::vector<Block> branches{};
  std::vector<int> releases{};  // Slots that nothing reads after this step.
  InPlace reusable{};
};

// A placed model with its kernels prepared and its values given slots. Runs do not change it.
class Program {
 public:
  // Unless `lent`, nothing refers to the model's bytes afterwards.
  Program(Model& model, bool lent);

  const Block& main() const { return main_; }
  // What a frame starts with: constants, and the types of the other values.
  const std::vector<Tensor>& slots() const { return slots_; }
  // Which of the model's outputs the memory of a slot ends up as, or -1.
  int result_of(int slot) const { return results_[slot]; }

 private:
  Block Plan(Graph& graph, std::vector<const Value*> own);
  void Prepare(Step& step);
  void AssignSlots(const Node& node);
  Tensor& Slot(Value* value);
  void Read(Value* value, bool needs_data);
  void MarkResult(const Graph& graph, const Value* value, int output);

  bool lent_;
  size_t step_count_ = 0;
  size_t part_count_ = 0;
  PackedConstants packed_;
  std::vector<Tensor> slots_;
  std::vector<const Graph*> homes_;  // For each slot, the graph with a node that makes it.
  std::vector<int> results_;
  Block main_;
};

}  // namespace tenon::core
