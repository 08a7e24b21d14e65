// Copies a run of bytes whose length is known only at run time, but is the same throughout a loop.
// For a short run, a call of memcpy would cost several times as much as the copy.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tenon::cpu {

template <size_t kBytes>
struct ExactMover {
  void operator()(std::byte* target, const std::byte* source) const {
    std::memcpy(target, source, kBytes);
  }

  int64_t bytes = kBytes;
};

// Copies between kBytes and twice as many bytes, as two pieces that overlap.
template <size_t kBytes>
struct OverlappingMover {
  void operator()(std::byte* target, const std::byte* source) const {
    std::memcpy(target, source, kBytes);
    std::memcpy(target + bytes - kBytes, source + bytes - kBytes, kBytes);
  }

  int64_t bytes;
};

struct LongMover {
  void operator()(std::byte* target, const std::byte* source) const {
    std::memcpy(target, source, bytes);
  }

  int64_t bytes;
};

// Calls `body(move)`, where `move(target, source)` copies this many bytes, at least one. The body
// is a copy, since a store of bytes could change anything that a reference leads to.
template <class Body>
[[gnu::always_inline]] inline void WithMover(int64_t bytes, Body body) {
  if (bytes == 4) return body(ExactMover<4>());
  if (bytes > 128) return body(LongMover{bytes});
  if (bytes > 64) return body(OverlappingMover<64>{bytes});
  if (bytes > 32) return body(OverlappingMover<32>{bytes});
  if (bytes >= 16) return body(OverlappingMover<16>{bytes});
  if (bytes > 8) return body(OverlappingMover<8>{bytes});
  if (bytes == 8) return body(ExactMover<8>());
  if (bytes > 4) return body(OverlappingMover<4>{bytes});
  if (bytes == 3) return body(ExactMover<3>());
  if (bytes == 2) return body(ExactMover<2>());
  body(ExactMover<1>());
}

}  // namespace tenon::cpu
