// The oneDNN provider's state for a session.

#pragma once

#include <cstddef>
#include <oneapi/dnnl/dnnl.hpp>
#include <tenon/provider.hpp>

#include "providers/dnnl/plan/layout.h"

namespace tenon::onednn {

// Holds a session's options and its oneDNN engine, and allocates the engine's memory.
class Engine {
 public:
  explicit Engine(const Options& options);

  const dnnl::engine& get() const { return engine_; }
  // How many sets of input shapes each subgraph keeps plans for.
  size_t shape_capacity() const { return shape_capacity_; }

  // Whether the device computes in this type. Only float16 and bfloat16 can be missing.
  bool Has(ElementType type) const { return !emulated_types_.contains(type); }
  // Whether sums of 8-bit products are kept in 32 bits throughout, and so cannot saturate.
  bool has_exact_int8_sums() const;
  // The type to which a product or convolution converts an operand of this type. The option
  // math=bf16 rounds float32 operands to bfloat16.
  DataType ProductOperandType(DataType type) const {
    return uses_bf16_math_ && type == DataType::f32 ? DataType::bf16 : type;
  }

  // Whether primitives work directly on the host's tensors. Otherwise, a subgraph's inputs and
  // outputs are copied with Upload and Download.
  bool uses_host_memory() const { return uses_host_memory_; }
  dnnl::memory Allocate(size_t bytes) const;
  dnnl::memory Upload(const void* source, size_t bytes) const;
  static void Download(const dnnl::memory& memory, void* target);

 private:
  dnnl::engine engine_;
  TypeSet emulated_types_;
  bool uses_bf16_math_;
  bool uses_host_memory_;
  size_t shape_capacity_;
};

// Describes the devices that oneDNN finds, one to a line.
const char* Devices();

}  // namespace tenon::onednn
