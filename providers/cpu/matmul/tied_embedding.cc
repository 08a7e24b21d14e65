// The lowered TiedEmbedding. It looks tokens up in the packed weights of the product that a
// language model ends with, so that the table is in memory only once.

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/dense_weights.h"

namespace tenon::cpu {

Kernel MakeTiedEmbedding(PrepareContext& context) {
  DenseSource source = MatrixSource(context, context.attributes().Flag("transB"));
  source.must_be_lossless = true;
  const SharedWeights table = PackDense(Packer(context), source);
  const auto look_up = [=](KernelContext& run) {
    const std::span<const int64_t> tokens = IndicesAsInt64(run, 0);
    float* output = run.Output<float>(0).data();
    // Each element of a column lies in a cache line of its own.
    ParallelItems(run, std::ssize(tokens), 16 * table->depth(), [&](int64_t i) {
      table->ReadColumn(ResolveIndex(tokens[i], table->columns()), output + i * table->depth());
    });
  };
  return {.run = look_up, .note = NoteOf(context, *table)};
}

}  // namespace tenon::cpu
