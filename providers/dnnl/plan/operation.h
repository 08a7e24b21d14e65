// A primitive that has been asked for but not yet made, so that what follows can still fuse with
// it.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "providers/dnnl/plan/tensor.h"

namespace tenon::onednn {

using dnnl::algorithm;
using Descriptor = dnnl::primitive_desc_base;

inline constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;

// One of oneDNN's eltwise algorithms, or with an operand one of its binary ones.
struct Function {
  algorithm kind;
  float alpha = 0;
  float beta = 0;
  std::optional<Tensor> operand{};
};

struct Argument {
  enum class Wish : uint8_t {
    kOwn,      // Its own layout, if that is a usual one and has a fast kernel.
    kStrided,  // Likewise, but any order of axes is usual.
    kAny,      // Whichever the primitive likes best.
    kFixed,    // As it is.
  };

  int role;  // Such as DNNL_ARG_SRC.
  Tensor tensor;
  Wish wish = Wish::kOwn;
  DataType type = tensor.type();  // It is converted if need be.
};

// One choice of layouts for an operation.
struct Request {
  // Of an argument, or the empty layout if there are fewer.
  Layout operator[](size_t index) const { return index < inputs.size() ? inputs[index] : Layout(); }

  const dnnl::engine& engine;
  std::vector<Layout> inputs;
  Layout result;
  dnnl::primitive_attr attributes;
};

// Which operands a primitive's binary post-ops may have. oneDNN accepts more, but misreads some
// that broadcast to a result with axes of one element. Its AMX products, as of 3.13, also misread
// one matrix that serves a whole batch.
enum class PostOps : uint8_t {
  kNone,        // Nor any other post-op.
  kWhole,       // One value, or one for each element.
  kPerChannel,  // Those, or one for each channel.
  kNoMatrix,    // Any, but one matrix for a batch of them.
  kAny,
};

struct Operation {
  Dims dims;  // Of the primitive's result.
  DataType type;
  std::vector<Argument> arguments;
  // Throws dnnl::error if oneDNN has no such primitive.
  std::function<Descriptor(Request&)> describe;
  PostOps takes = PostOps::kNone;
  // If it is not 0, no result is larger than this many products of an element of each argument,
  // and a bias.
  int64_t terms = 0;
  bool joins = false;                 // Even its reference implementation is made of fast reorders.
  std::optional<Layout> preferred{};  // For the result.
  std::vector<Function> post_ops{};
  Dims shape = dims;  // What the result is reshaped to.
};

using Result = std::variant<Tensor, Operation>;

inline Dims ShapeOf(const Result& result) {
  const auto* tensor = std::get_if<Tensor>(&result);
  return tensor != nullptr ? tensor->shape() : std::get<Operation>(result).shape;
}

}  // namespace tenon::onednn
