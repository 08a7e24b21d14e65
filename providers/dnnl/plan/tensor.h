// Values while a plan is being made.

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

  // The same constant in another layout. It lasts while some plan uses it.
  struct Copy {
    Layout from;
    Layout to;
    std::weak_ptr<Buffer> buffer;
  };

  Kind kind;
  size_t bytes;
  size_t index = 0;  // Among the subgraph's inputs or outputs.
  // No element is NaN or larger than this, once the steps so far have run. See bounds.h.
  double bound = HUGE_VAL;

  // Of a constant:
  bool is_measured = false;  // Its bound is found when it is first asked for.
  void* handle = nullptr;
  dnnl::memory owner{};  // Empty if the memory is the host's.
  std::vector<Copy> copies{};
  std::shared_ptr<Buffer> original{};  // Kept so that later plans find this copy through it.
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
