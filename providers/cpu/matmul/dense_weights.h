// Chooses a format for weights that the model gives as float32, float16 or bfloat16, and packs
// them.

#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/gemm.h"

namespace tenon::cpu {

// The number of rows to plan for if the shape is not known before the run.
inline constexpr int64_t kTypicalRows = 128;

// Describes how the matrices lie in an input of the node.
struct DenseSource {
  size_t input = 1;
  std::string layout;  // Names that arrangement.
  // The first piece of the first matrix. Its `data` and `type` are left out.
  Matrix piece;
  int64_t first = 0;  // The offset of that piece in the input.
  int64_t count = 1;
  int64_t matrix_stride = 0;
  // A matrix may be a stack of pieces, as a convolution's is of its taps. Their first elements must
  // be adjacent.
  int64_t pieces = 1;

  int64_t rows = kUnknownRows;  // The rows of A, if they are known before the run.
  bool must_be_lossless = false;

  static constexpr int64_t kUnknownRows = -1;
};

// The rows of a product whose result is the node's first output, or kUnknownRows.
int64_t RowsOf(const Context& context, int64_t columns);

// Describes input 1: one matrix, a batch of matrices, or a vector that stands for one column.
DenseSource MatrixSource(const Context& context, bool is_transposed);

// Whether a product of these sizes is faster in 16-bit integers, although A must be rounded first.
bool RoundingPays(int64_t piece, int64_t pieces, int64_t columns);

// Packs constants in the best dense format, and other weights as float32.
SharedWeights PackDense(const Packer& packer, const DenseSource& source);

// Puts the name of input 1 before a note of the weights, unless that is empty.
std::string NoteOf(const Context& context, const Weights& weights);

}  // namespace tenon::cpu
