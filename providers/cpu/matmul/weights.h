// The one interface to packed weights. A format says how to multiply one panel, and gets the
// epilogues, merged siblings and threading from here.
//
//   FloatWeights     float32                                          gemm.h
//   HalfWeights      float16 or bfloat16, without any loss            half_weights.h
//   RoundedWeights   16-bit integers, for the option math=int16       rounded_weights.h
//   PrunedWeights    block-sparse                                     pruned_weights.h
//   BlockWeights     2, 4 or 8 bits, with a scale for each block      quantize/block_weights.h
//   DecodedWeights   any other encoding, decoded a panel at a time    quantize/decoded_weights.h
//   IntegerWeights   bytes, multiplied by bytes                       quantize/integer_gemm.h

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/product.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// One or several matrices B of equal size. They do not own their memory.
class Weights {
 public:
  // Some formats need A in another form, such as rounded to integers. Making that form is called
  // staging. It works on a piece at a time, which is a row of A or the channels of a pixel.
  struct Staging {
    friend bool operator==(Staging, Staging) = default;

    int64_t words = 0;  // The four-byte words of a staged piece, or 0 if A is read as it is.
    // Weights of one depth share a staged A if they have the same kind, unless that is 0.
    int64_t kind = 0;
  };

  virtual ~Weights() = default;

  Isa isa() const { return isa_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  Staging staging() const { return staging_; }

  // Describes the product of the contiguous rows `a` with the first matrix.
  Product Times(const float* a, int64_t rows, float* c, const Epilogue& epilogue = {}) const;

  // Computes `count` products of equal size, on all threads.
  virtual void MultiplyAll(const Context& context, int64_t count,
                           absl::FunctionRef<Product(int64_t)> product) const;
  void Multiply(const Context& context, const Product& product) const;
  // Computes a product on the calling thread. A must be staged if this format stages it.
  void MultiplyHere(const Product& product, float* buffer = nullptr) const;

  // Stages `count` pieces. The strides count words.
  virtual void Stage(const float* /*pieces*/, int64_t /*stride*/, int64_t /*count*/,
                     float* /*staged*/, int64_t /*staged_stride*/) const {}
  // How many floats a task needs in its buffer, in a product of this many rows.
  virtual int64_t BufferSize(int64_t /*rows*/) const { return 0; }
  virtual void MultiplyPanel(const Product& product, const PanelTask& task) const = 0;
  // Whether a product of this many rows is computed by MultiplyPanel. If not, the format has a
  // MultiplyAll of its own.
  virtual bool HasPanels(int64_t /*rows*/) const { return true; }
  // The depth in words, which is a measure of both the arithmetic and the bytes to read.
  virtual int64_t depth_words() const { return depth_; }

  // Copies one column of the first matrix. Only the lossless dense formats can.
  virtual void ReadColumn(int64_t column, float* target) const;
  // Describes the format, for the node's diagnostics. It is empty for plain float32.
  virtual std::string note() const { return {}; }

 protected:
  Weights(Isa isa, int64_t depth, int64_t columns, Staging staging)
      : isa_(isa), depth_(depth), columns_(columns), staging_(staging) {}
  Weights(const Weights&) = default;
  Weights& operator=(const Weights&) = default;

 private:
  Isa isa_;
  int64_t depth_;
  int64_t columns_;
  Staging staging_;
};

using SharedWeights = std::shared_ptr<const Weights>;

struct Sibling {
  const Weights* weights;
  Product product;
};

// Computes several products of one A, in any formats. Their panels are divided among the threads as
// if they belonged to one matrix. This changes `siblings`.
void MultiplySiblings(const Context& context, std::span<Sibling> siblings);

// Gives a format the memory to pack into. Constants are packed once while the model loads, and
// other weights into the scratch memory of each run.
class Packer {
 public:
  explicit Packer(const PrepareContext& context) : context_(context), preparing_(&context) {}
  explicit Packer(const KernelContext& context) : context_(context) {}

  const Context& context() const { return context_; }
  // Null in a run.
  const PrepareContext* preparing() const { return preparing_; }

  // Returns `count` words that `fill` has written. Nodes that pack one constant input under one
  // `layout` name share them.
  const float* Pack(size_t input, const std::string& layout, int64_t count,
                    absl::FunctionRef<void(float*)> fill) const;

  // Returns what `examine` finds out about an input. A saved plan lacks the originals of packed
  // weights, so whatever reads those outside `fill` must go through this.
  template <class Examine>
  auto Remember(size_t input, const char* name, const Examine& examine) const {
    return preparing_ != nullptr ? preparing_->Remember(input, name, examine) : examine();
  }

 private:
  const Context& context_;
  const PrepareContext* preparing_ = nullptr;
};

struct ProductSizes {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;            // Counted in words.
  int64_t buffer_size = 0;  // The floats that each task needs.
};

// Divides `count` products among the threads.
void ForEachPanel(const Context& context, const ProductSizes& sizes,
                  absl::FunctionRef<void(int64_t product, const PanelTask& task)> multiply);

}  // namespace tenon::cpu
