#pragma once

#include <cstddef>
#include <unordered_set>
#include <utility>

#include "core/base/tensor.h"
#include "core/compiler/import/limits.h"

namespace tenon::core {

// Keeps the inlining of functions within the limits. Each call of a function reads its body again,
// so a file of one kilobyte can ask for any number of nodes.
class Growth {
 public:
  explicit Growth(size_t nodes_in_file) : nodes_(nodes_in_file) {}

  // Lives while the body of a branch or a function is being read.
  class Body {
   public:
    Body(Growth& growth, const void* proto, size_t nodes)
        : growth_(growth),
          was_repeating_(std::exchange(growth.is_repeating_, !growth.seen_.insert(proto).second)) {
      if (++growth.depth_ > kMaxNesting) FailForNesting();
      if (growth.is_repeating_) RequireFewNodes(growth.nodes_ += nodes);
      growth.Add(0, nodes * kBytesOfNode);
    }
    Body(const Body&) = delete;
    Body& operator=(const Body&) = delete;
    ~Body() {
      --growth_.depth_;
      growth_.is_repeating_ = was_repeating_;
    }

   private:
    Growth& growth_;
    bool was_repeating_;
  };

  // `made` counts bytes that are not in the file, such as a name's prefix. `read` counts bytes of
  // the file, which add to the model's size only when a body is read again.
  void Add(size_t made, size_t read) {
    bytes_ += made + (is_repeating_ ? read : 0);
    if (bytes_ > kMaxInlinedBytes) {
      Fail(TENON_UNSUPPORTED, "the copies of functions are past the limit of ",
           kMaxInlinedBytes >> 20, " MB, or about ", kMaxInlinedBytes / kBytesOfNode, " nodes");
    }
  }

  void Add(const Tensor& tensor) {
    size_t bytes =
        sizeof(Tensor) + (tensor.is_sparse() ? tensor.items()[1]->bytes() : tensor.bytes());
    if (tensor.type() == kString && !tensor.is_sparse()) {
      for (const TenonString& text : tensor.As<const TenonString>()) bytes += text.length;
    }
    Add(0, bytes);
  }

 private:
  std::unordered_set<const void*> seen_;
  bool is_repeating_ = false;
  int depth_ = 0;
  size_t nodes_;
  size_t bytes_ = 0;
};

}  // namespace tenon::core
