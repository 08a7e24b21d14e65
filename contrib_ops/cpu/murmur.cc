// tenon.Murmur: the 32-bit MurmurHash3 of the bytes of each element, as scikit-learn hashes
// features.

#include <bit>
#include <cstring>
#include <string_view>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

uint32_t Hash(std::string_view bytes, uint32_t hash) {
  for (size_t first = 0; first < bytes.size(); first += 4) {
    const std::string_view part = bytes.substr(first, 4);
    uint32_t word = 0;
    std::memcpy(&word, part.data(), part.size());
    hash ^= std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (part.size() == 4) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

// A fixed size lets the compiler unroll the hash, and vectorize the loop.
template <size_t kSize>
void HashNumbers(const char* keys, uint32_t seed, std::span<uint32_t> hashes) {
  for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = Hash({keys + i * kSize, kSize}, seed);
}

void Murmur(const KernelContext& context) {
  const auto seed = static_cast<uint32_t>(context.attributes().Int("seed"));
  const TensorView keys = context.input(0);
  const std::span<uint32_t> hashes = context.Output<uint32_t>(0);
  const size_t size = SizeOf(keys.type());
  const auto hash_numbers = size == 4 ? Vectorized<HashNumbers<4>>(IsaOf(context)) : HashNumbers<8>;
  ParallelRanges(context, std::ssize(hashes), 4, [&](int64_t begin, int64_t end) {
    if (keys.type() != kString) {
      const char* first = static_cast<const char*>(keys.data()) + begin * size;
      return hash_numbers(first, seed, hashes.subspan(begin, end - begin));
    }
    for (int64_t i = begin; i < end; ++i) {
      hashes[i] = Hash(View(keys.As<const TenonString>()[i]), seed);
    }
  });
}

}  // namespace

Kernel MakeMurmur(PrepareContext& /*context*/) { return {Murmur}; }

}  // namespace tenon::cpu
