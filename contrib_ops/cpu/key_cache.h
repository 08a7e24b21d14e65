// One half of GroupQueryAttention's KV cache: its keys or its values. The cache may hold only a
// sliding window of the latest positions, and may be quantized to 8 or 4 bits.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

#include "providers/cpu/attention/heads.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/dispatch.h"

namespace tenon::cpu {

// What one run does to the cache of one sequence. It appends `fresh` new rows to the `resident` old
// rows, and then drops the oldest `evicted` rows of the result.
struct CacheStep {
  int64_t resident;
  int64_t fresh;
  int64_t evicted;
};

class KeyCache {
 public:
  // `past` may be absent. A cache of integers has one scale, or one for each column of each head.
  KeyCache(const KernelContext& context, std::span<const CacheStep> steps, TensorView past,
           std::span<const float> scales, const Heads<float>& fresh)
      : context_(context),
        steps_(steps),
        past_(past),
        scales_(scales),
        fresh_(fresh),
        heads_(fresh.shape[1]),
        size_(fresh.shape[3]),
        type_(past ? past.type() : kFloat32),
        row_bytes_((past ? past.shape()[3] : size_) * static_cast<int64_t>(SizeOf(type_))) {}

  std::byte* Scratch(int64_t capacity) const {
    return context_.Scratch<std::byte>(std::ssize(steps_) * heads_ * capacity * row_bytes_);
  }

  // Writes the updated cache to `target`, with `capacity` rows in each head. Heads start `pitch`
  // rows apart. The target may be the past cache itself. If `evicts` is false, no rows are dropped.
  void Write(std::byte* target, int64_t capacity, int64_t pitch, bool evicts) const {
    const int64_t past_pitch = past_ ? past_.extents()[2] : 0;
    const auto* past = static_cast<const std::byte*>(past_ ? past_.data() : nullptr);
    const bool only_appends = target == past && steps_[0].evicted == 0;
    const int64_t cost = (only_appends ? fresh_.shape[2] : capacity) * size_;
    ParallelItems(context_, std::ssize(steps_) * heads_, cost, [&](int64_t item) {
      const CacheStep step = steps_[item / heads_];
      const int64_t evicted = evicts ? step.evicted : 0;
      const int64_t kept = std::max<int64_t>(step.resident - evicted, 0);
      std::byte* first = target + item * pitch * row_bytes_;
      if (kept > 0 && (target != past || evicted > 0)) {
        std::memmove(first, past + (item * past_pitch + evicted) * row_bytes_, kept * row_bytes_);
      }
      std::byte* next = first + kept * row_bytes_;
      for (int64_t t = evicted + kept - step.resident; t < step.fresh; ++t, next += row_bytes_) {
        Encode(fresh_.at(item / heads_, item % heads_, t), item % heads_, next);
      }
      if (target == past) next = std::max(next, first + past_.shape()[2] * row_bytes_);
      std::fill(next, first + capacity * row_bytes_, std::byte{0});
    });
  }

  // Returns a cache that Write has written, as floats. Only the first `lengths[i]` rows of sequence
  // i are valid.
  Heads<float> Read(const std::byte* cache, int64_t capacity, int64_t pitch,
                    std::span<const int64_t> lengths) const {
    const Dims shape = {std::ssize(steps_), heads_, capacity, size_};
    if (type_ == kFloat32) {
      return Heads<float>::Of(reinterpret_cast<const float*>(cache),
                              Dims{shape[0], heads_, pitch, size_}, FirstAxes(4))
          .Part(2, 0, capacity);
    }
    const auto floats = Heads<float>::InScratch(context_, shape);
    ParallelItems(context_, shape[0] * heads_, capacity * size_, [&](int64_t item) {
      for (int64_t t = 0; t < lengths[item / heads_]; ++t) {
        Decode(cache + (item * pitch + t) * row_bytes_, item % heads_,
               floats.at(item / heads_, item % heads_, t));
      }
    });
    return floats;
  }

 private:
  // A cache of uint8 has two 4-bit numbers in each byte, with the first in the low bits. Each
  // number is from -8 to 7, and is stored with this offset added.
  static constexpr int kOffset = 8;

  float Scale(int64_t head, int64_t column) const {
    return scales_[scales_.size() == 1 ? 0 : head * size_ + column];
  }

  void Encode(const float* row, int64_t head, std::byte* target) const {
    if (type_ == kFloat32) {
      std::copy_n(row, size_, reinterpret_cast<float*>(target));
      return;
    }
    const float limit = type_ == kInt8 ? 128 : kOffset;
    for (int64_t i = 0; i < size_; ++i) {
      const float scale = Scale(head, i);
      const float steps = std::nearbyint(scale != 0 ? row[i] * (1 / scale) : row[i]);
      const auto number = static_cast<int>(std::fmin(std::fmax(steps, -limit), limit - 1));
      if (type_ == kInt8) {
        target[i] = static_cast<std::byte>(number);
      } else {
        const auto bits = static_cast<std::byte>(number + kOffset);
        target[i / 2] = i % 2 == 0 ? bits : target[i / 2] | bits << 4;
      }
    }
  }

  void Decode(const std::byte* source, int64_t head, float* __restrict row) const {
    if (type_ == kInt8) {
      std::copy_n(reinterpret_cast<const int8_t*>(source), size_, row);
    } else {
      for (int64_t i = 0; i < size_; ++i) {
        row[i] = static_cast<float>((static_cast<int>(source[i / 2]) >> i % 2 * 4 & 15) - kOffset);
      }
    }
    for (int64_t i = 0; i < size_; ++i) row[i] *= Scale(head, i);
  }

  const KernelContext& context_;
  std::span<const CacheStep> steps_;
  TensorView past_;
  std::span<const float> scales_;
  Heads<float> fresh_;
  int64_t heads_;
  int64_t size_;
  ElementType type_;
  int64_t row_bytes_;
};

}  // namespace tenon::cpu
