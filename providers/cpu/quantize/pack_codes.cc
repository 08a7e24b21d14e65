// Pack and Unpack, which store small integer codes in as few bits as they need. Words are
// little-endian, so a line of words is the same bit stream whatever the word size.

#include <algorithm>
#include <cstring>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/encodings.h"
#include "tenon/packing.hpp"

namespace tenon::cpu {
namespace {

// Views a tensor as lines along the node's axis.
AroundAxis LinesOf(const Context& context, TensorView tensor) {
  return {tensor.shape(), ResolveAxis(context.attributes().Int("axis"), tensor.rank())};
}

// Reads or writes the bit stream of one line of words, from the lowest bit up.
class BitCursor {
 public:
  BitCursor(TensorView words, const AroundAxis& lines, int64_t line)
      : word_bytes_(static_cast<int64_t>(SizeOf(words.type()))),
        stride_(lines.inner * word_bytes_),
        word_(static_cast<uint8_t*>(words.data()) + lines.start_of(line) * word_bytes_) {}

  uint64_t Read(int64_t count) {
    uint64_t number = 0;
    for (int64_t done = 0; done < count; done += Advance(count - done)) {
      number |= static_cast<uint64_t>(word_[bit_ / 8] >> bit_ % 8) << done;
    }
    return number & ((uint64_t{1} << count) - 1);
  }

  // The bits that this writes to must still be zero.
  void Write(int64_t count, uint64_t number) {
    for (int64_t done = 0; done < count; done += Advance(count - done)) {
      word_[bit_ / 8] |= static_cast<uint8_t>(number >> done << bit_ % 8);
    }
  }

 private:
  // Advances by at most `most` bits, but not past the end of a byte. Returns the number of bits.
  int64_t Advance(int64_t most) {
    const int64_t step = std::min(most, 8 - bit_ % 8);
    bit_ += step;
    if (bit_ == 8 * word_bytes_) {
      word_ += stride_;
      bit_ = 0;
    }
    return step;
  }

  int64_t word_bytes_;
  int64_t stride_;  // The distance in bytes between consecutive words of the line.
  uint8_t* word_;
  int64_t bit_ = 0;  // The position within the current word.
};

void PackCodes(const KernelContext& context) {
  const CodePacking packing(context.attributes());
  const TensorView words = context.output(0);
  const AroundAxis word_lines = LinesOf(context, words);
  const AroundAxis lines = LinesOf(context, context.input(0));
  std::memset(words.data(), 0, words.bytes());
  ParallelItems(context, lines.lines(), 8 * lines.size, [&](int64_t line) {
    const uint8_t* codes = context.Input<uint8_t>(0).data() + lines.start_of(line);
    BitCursor cursor(words, word_lines, line);
    for (int64_t first = 0; first < lines.size; first += packing.group_size) {
      int64_t number = 0;
      for (int64_t i = std::min(first + packing.group_size, lines.size); i-- > first;) {
        const uint8_t code = codes[i * lines.inner];
        Require(code < packing.radix, "the code ", code, " is not below ", packing.radix);
        number = number * packing.radix + code;
      }
      cursor.Write(packing.group_bits, number);
    }
  });
}

// Writes a byte for each code, into a tensor of this shape.
void UnpackWords(const Context& context, TensorView words, Shape shape, int64_t axis,
                 uint8_t* target) {
  const CodePacking packing(context.attributes());
  const AroundAxis word_lines(words.shape(), ResolveAxis(axis, words.rank()));
  const AroundAxis lines(shape, ResolveAxis(axis, shape.size()));
  Require(word_lines.outer == lines.outer && word_lines.inner == lines.inner &&
              CeilDiv(lines.size, packing.group_size) * packing.group_bits <=
                  word_lines.size * static_cast<int64_t>(Bits(words.type())),
          "words of shape ", words.shape(), " do not hold codes of shape ", shape);
  const auto radix = static_cast<uint64_t>(packing.radix);
  ParallelItems(context, lines.lines(), 8 * lines.size, [&](int64_t line) {
    uint8_t* codes = target + lines.start_of(line);
    BitCursor cursor(words, word_lines, line);
    for (int64_t first = 0; first < lines.size; first += packing.group_size) {
      uint64_t number = cursor.Read(packing.group_bits);
      for (int64_t i = first; i < std::min(first + packing.group_size, lines.size); ++i) {
        const uint64_t higher =
            number < radix ? 0 : number / radix;  // A group of one code skips the slow division.
        codes[i * lines.inner] = static_cast<uint8_t>(number - higher * radix);
        number = higher;
      }
    }
  });
}

void UnpackCodes(const KernelContext& context) {
  UnpackWords(context, context.input(0), context.output(0).shape(),
              context.attributes().Int("axis"), context.Output<uint8_t>(0).data());
}

}  // namespace

ElementType NarrowCodeType(const Attributes& attributes) {
  const int64_t radix = CodePacking(attributes).radix;
  return radix <= 4 ? kUint2 : radix <= 16 ? kUint4 : kUint8;
}

void UnpackToNarrowCodes(const Context& context, size_t input, uint8_t* target) {
  const Attributes attributes = context.attributes();
  const Shape shape = attributes.Ints("shape");
  const int64_t count = ElementCount(shape);
  const auto bits = static_cast<int64_t>(Bits(NarrowCodeType(attributes)));
  uint8_t* codes = bits == 8 ? target : context.Scratch<uint8_t>(count);
  UnpackWords(context, context.input(input), shape, attributes.Int("packed_axis"), codes);
  if (bits == 8) return;
  const int64_t in_a_byte = 8 / bits;
  ParallelItems(context, CeilDiv(count, in_a_byte), in_a_byte, [&](int64_t index) {
    const int64_t first = index * in_a_byte;
    int byte = 0;
    for (int64_t i = std::min(first + in_a_byte, count); i-- > first;) {
      byte = byte << bits | codes[i];
    }
    target[index] = static_cast<uint8_t>(byte);
  });
}

Kernel MakePack(PrepareContext& /*context*/) { return {PackCodes}; }
Kernel MakeUnpack(PrepareContext& /*context*/) { return {UnpackCodes}; }

}  // namespace tenon::cpu
