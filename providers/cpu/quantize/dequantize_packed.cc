// DequantizePacked.

#include <algorithm>

#include "providers/cpu/quantize/gguf_blocks.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "tenon/packing.hpp"

namespace tenon::cpu {
namespace {

template <class T>
void DequantizePacked(const KernelContext& context) {
  const PackedFormat& format = PackedFormat::Of(context.attributes());
  const BlockDecoder decode = DecoderOf(format);
  const std::span<const uint8_t> blocks = context.Input<uint8_t>(0);
  T* output = context.Output<T>(0).data();
  ParallelItems(context, std::ssize(blocks) / format.bytes, 4 * format.elements, [&](int64_t i) {
    float numbers[kLargestBlock];
    decode(blocks.data() + i * format.bytes, numbers);
    std::copy_n(numbers, format.elements, output + i * format.elements);
  });
}

}  // namespace

void CheckDequantizePacked(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!kFloats.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

Kernel MakeDequantizePacked(PrepareContext& context) {
  return {context.output(0).type() == kFloat32 ? DequantizePacked<float>
                                               : DequantizePacked<double>};
}

}  // namespace tenon::cpu
