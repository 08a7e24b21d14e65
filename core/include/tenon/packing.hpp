// Reads the attributes of Pack, Unpack and DequantizePacked, for both shape rules and kernels.

#ifndef TENON_PACKING_HPP_
#define TENON_PACKING_HPP_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "tenon/node.hpp"

namespace tenon {

// How Pack and Unpack store codes. Each group of `group_size` codes forms the digits of one number
// in base `radix`, with the least significant digit first. The numbers are stored one after
// another, each in `group_bits` bits. For example, five ternary codes form a number below 3^5 =
// 243, which takes 8 bits.
struct CodePacking {
  explicit CodePacking(const Attributes& attributes) {
    if (attributes.Find("bits")) {
      const int64_t bits = attributes.Int("bits");
      Require(bits >= 1 && bits <= 8, "bits is ", bits, ", not from 1 to 8");
      Require(!attributes.Find("radix") && !attributes.Find("group_size"),
              "bits excludes radix and group_size");
      radix = int64_t{1} << bits;
    } else {
      radix = attributes.Int("radix");
      group_size = attributes.Int("group_size");
      Require(radix >= 2 && radix <= 256, "radix is ", radix, ", not from 2 to 256");
      Require(group_size > 0, "group_size is not positive");
    }
    int64_t numbers = 1;
    for (int64_t digit = 0; digit < group_size; ++digit) {
      Require(numbers <= INT64_MAX / radix, "a group of ", group_size, " digits in base ", radix,
              " does not fit into int64");
      numbers *= radix;
    }
    group_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)));
  }

  int64_t radix = 0;
  int64_t group_size = 1;
  int64_t group_bits = 0;
};

// A format of DequantizePacked, which stores a tensor as a series of blocks.
struct PackedFormat {
  static const PackedFormat& Of(const Attributes& attributes);

  std::string_view name;
  int64_t elements;  // The number of elements in one block.
  int64_t bytes;     // The size of one block.
};

inline constexpr PackedFormat kPackedFormats[] = {
    {"gguf:q4_0", 32, 18},     {"gguf:q4_1", 32, 20},     {"gguf:q5_0", 32, 22},
    {"gguf:q5_1", 32, 24},     {"gguf:q8_0", 32, 34},     {"gguf:q8_1", 32, 36},
    {"gguf:q2_k", 256, 84},    {"gguf:q3_k", 256, 110},   {"gguf:q4_k", 256, 144},
    {"gguf:q5_k", 256, 176},   {"gguf:q6_k", 256, 210},   {"gguf:q8_k", 256, 292},
    {"gguf:iq2_xxs", 256, 66}, {"gguf:iq2_xs", 256, 74},  {"gguf:iq3_xxs", 256, 98},
    {"gguf:iq1_s", 256, 50},   {"gguf:iq4_nl", 32, 18},   {"gguf:iq3_s", 256, 110},
    {"gguf:iq2_s", 256, 82},   {"gguf:iq4_xs", 256, 136}, {"gguf:iq1_m", 256, 56},
    {"gguf:tq1_0", 256, 54},   {"gguf:tq2_0", 256, 66},   {"gguf:mxfp4", 32, 17},
    {"gguf:nvfp4", 64, 36},    {"gguf:q1_0", 128, 18},    {"gguf:q2_0", 64, 18},
};

inline const PackedFormat& PackedFormat::Of(const Attributes& attributes) {
  const std::string_view name = attributes.String("format", "");
  const PackedFormat* found = std::ranges::find(kPackedFormats, name, &PackedFormat::name);
  Require(found != std::end(kPackedFormats), "unknown format \"", name, "\"");
  return *found;
}

}  // namespace tenon

#endif  // TENON_PACKING_HPP_
