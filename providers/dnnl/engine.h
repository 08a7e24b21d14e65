#pragma once

#include <cstddef>
#include <oneapi/dnnl/dnnl.hpp>
#include <tenon/provider.hpp>

#include "providers/dnnl/plan/layout.h"

namespace tenon::onednn {

// The provider's state for a session: its options, its device, and that device's memory.
class Engine {
 public:
  explicit Engine(const Options& options);

  const dnnl::engine& get() const { return engine_; }
  size_t shape_capacity() const { return shape_capacity_; }

  // False for a 16-bit float that the device has no arithmetic for.
  bool Has(ElementType type) const { return !missing_.contains(type); }
  // Whether sums of 8-bit products are kept in 32 bits throughout.
  bool has_exact_bytes() const;
  // The type in which a product reads operands of this one.
  DataType FactorType(DataType type) const {
    return rounds_factors_ && type == DataType::f32 ? DataType::bf16 : type;
  }

  // If not, the host's tensors go through Upload and Download.
  bool uses_host_memory() const { return uses_host_memory_; }
  dnnl::memory Allocate(size_t bytes) const;
  dnnl::memory Upload(const void* source, size_t bytes) const;
  static void Download(const dnnl::memory& memory, void* target);

 private:
  dnnl::engine engine_;
  TypeSet missing_;
  bool rounds_factors_;
  bool uses_host_memory_;
  size_t shape_capacity_;
};

// One to a line.
const char* Devices();

}  // namespace tenon::onednn
