// For a provider that compiles subgraphs: which values cross the subgraph's boundary, how often
// each value is read, and which elementwise nodes may be fused into the kernel before them.
//
// Take a subgraph with the inputs x, w and b, and the output y:
//
//   c = Conv(x, w)    a = Add(c, b)    s = Sigmoid(a)    y = Mul(a, s)
//
// Add is the only reader of c, so it may run in Conv's kernel, provided that b does not broadcast c
// to a larger shape. Two nodes read a, so a must be stored, and Sigmoid starts a new kernel. Mul
// may join that kernel through s. So the following loop, for nodes with one output, makes two
// kernels: Conv with Add, and Sigmoid with Mul.
//
//   const SubgraphEdges edges(subgraph);
//   std::map<const TenonTensor*, MyKernel*> kernel_of;  // The kernel that computes each value.
//   for (size_t i = 0; i < subgraph.body_count(); ++i) {
//     const NodeView node = subgraph.body(i);
//     MyKernel* kernel = nullptr;
//     for (size_t j = 0; j < node.input_count() && IsElementwise(node); ++j) {
//       if (edges.MayFuse(node, j) == Fusion::kYes) kernel = kernel_of.at(node.input(j).get());
//     }
//     if (kernel == nullptr) kernel = NewKernel();
//     kernel->Append(node);
//     kernel_of[node.output(0).get()] = kernel;
//   }
//
// Run the kernels in the order of their last nodes, since a fused node may read values that were
// computed after its kernel's first node.

#ifndef TENON_SUBGRAPH_HPP_
#define TENON_SUBGRAPH_HPP_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "tenon/node.hpp"
#include "tenon/types.hpp"

namespace tenon {

// Whether an elementwise node may run inside the kernel that computes one of its inputs.
enum class Fusion : uint8_t {
  kNo,
  // Unknown sizes leave it open. The fusion is valid for a run in which the input has as many
  // elements as the node's output, so the provider must check that, and have an unfused fallback.
  kIfSameCount,
  kYes,
};

// The rule for shapes. A fused kernel computes one result for each element of `value`, so the other
// operands must not broadcast `value` to a larger `result`. Equal symbols are equal sizes, but
// two of kUnknown need not be.
inline Fusion FusionByShape(Shape value, Shape result) {
  if (SameShape(value, result) && std::ranges::count(value, kUnknown) == 0) return Fusion::kYes;
  const auto may_equal = [](int64_t a, int64_t b) { return a == b || !IsKnown(a) || !IsKnown(b); };
  return std::ranges::equal(value, result, may_equal) ? Fusion::kIfSameCount : Fusion::kNo;
}

// An index of the values of a subgraph. It identifies a value by its address, so it is valid only
// during the call from the host that supplied the subgraph.
class SubgraphEdges {
 public:
  explicit SubgraphEdges(const NodeView& subgraph) {
    for (size_t i = 0; i < subgraph.input_count(); ++i) values_[subgraph.input(i).get()].input = i;
    for (size_t i = 0; i < subgraph.output_count(); ++i) {
      Value& value = values_[subgraph.output(i).get()];
      value.output = i;
      ++value.uses;
    }
    for (size_t i = 0; i < subgraph.body_count(); ++i) {
      const NodeView node = subgraph.body(i);
      for (size_t j = 0; j < node.input_count(); ++j) {
        Value& value = values_[node.input(j).get()];
        ++value.uses;
        if (value.last_reader != i) ++value.readers;
        value.last_reader = i;
      }
    }
    values_.erase(nullptr);  // The operands that nodes leave out.
  }

  // A value's position among the subgraph's inputs, which include its constants, or its outputs.
  std::optional<size_t> InputIndex(TensorView value) const { return Find(value).input; }
  std::optional<size_t> OutputIndex(TensorView value) const { return Find(value).output; }

  // How often a value is read. Mul(a, a) counts twice, and being an output of the subgraph once.
  size_t UseCount(TensorView value) const { return Find(value).uses; }

  // Whether a value only passes from one node of the body to one other node. Such a value needs no
  // memory if the two nodes share a kernel.
  bool IsPrivate(TensorView value) const {
    const Value found = Find(value);
    return found.readers == 1 && !found.input && !found.output;
  }

  // Whether an elementwise node of the body may run in the kernel that computes its input with this
  // index. The provider decides which operators are elementwise, and how many its kernels can take.
  Fusion MayFuse(const NodeView& elementwise, size_t index) const {
    const TensorView value = elementwise.input(index);
    const TensorView result = elementwise.output(0);
    if (!IsPrivate(value)) return Fusion::kNo;
    if (elementwise.input_count() == 1) return Fusion::kYes;
    // A shape of unknown rank is empty, and so proves nothing by being equal to another.
    const bool has_ranks = value.has_rank() && result.has_rank();
    return std::min(FusionByShape(value.shape(), result.shape()),
                    has_ranks ? Fusion::kYes : Fusion::kIfSameCount);
  }

 private:
  struct Value {
    std::optional<size_t> input;
    std::optional<size_t> output;
    size_t uses = 0;
    size_t readers = 0;  // Distinct nodes.
    size_t last_reader = SIZE_MAX;
  };

  Value Find(TensorView value) const {
    const auto found = values_.find(value.get());
    return found != values_.end() ? found->second : Value();
  }

  std::unordered_map<const TenonTensor*, Value> values_;
};

}  // namespace tenon

#endif  // TENON_SUBGRAPH_HPP_
