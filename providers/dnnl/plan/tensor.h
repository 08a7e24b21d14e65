// Tensors as the builder of a plan sees them: a layout, and a buffer that may have no memory yet.

#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "providers/dnnl/plan/layout.h"

namespace tenon::onednn {

struct Buffer {
  enum class Kind : uint8_t { kTemporary, kInput, kOutput, kConstant };

  // A reordered copy of a constant. The copy lives as long as some plan uses it.
  struct Copy {
    Layout from;
    Layout to;
    std::weak_ptr<Buffer> buffer;
  };

  Kind kind;
  size_t bytes;
  size_t index = 0;  // The position among the subgraph's inputs or outputs.
  // After the steps built so far, no element is NaN or exceeds this magnitude. See bounds.h.
  double bound = HUGE_VAL;

  // The remaining fields apply only to constants.
  bool is_measured = false;  // Whether `bound` has been computed from the data.
  void* handle = nullptr;
  dnnl::memory owner{};  // Empty if the memory belongs to the host.
  std::vector<Copy> copies{};
  // A copy keeps its source alive, because later plans find the copy in the source's `copies`.
  std::shared_ptr<Buffer> original{};
};

// A view of a whole buffer.
struct Tensor {
  Dims shape() const { return ShapeOf(layout); }
  DataType type() const { return layout.get_data_type(); }
  int64_t count() const { return ElementCount(shape()); }
  bool is_constant() const { return buffer->kind == Buffer::Kind::kConstant; }

  Layout layout;
  std::shared_ptr<Buffer> buffer;
};

}  // namespace tenon::onednn
