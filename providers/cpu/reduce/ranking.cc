#include "providers/cpu/reduce/ranking.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace tenon::cpu {
namespace {

// An item's place is the number of smaller keys. There must be fewer than 64 items.
void SortByCounting(std::span<const Ranked> items, std::span<Ranked> sorted) {
  uint64_t taken = 0;  // A bit for each place. An equal key gets the next one that is free.
  for (const Ranked& item : items) {
    int place = 0;
    for (const Ranked& other : items) place += other.key < item.key;
    place += std::countr_one(taken >> place);
    taken |= uint64_t{1} << place;
    sorted[place] = item;
  }
}

}  // namespace

// This is a radix sort from the lowest byte up, which skips the bytes that all keys share.
std::span<Ranked> SortByKey(std::span<Ranked> items, std::span<Ranked> spare) {
  constexpr size_t kWorthBuckets = 48;
  if (items.size() < kWorthBuckets) {
    SortByCounting(items, spare);
    return spare;
  }
  uint64_t varying = 0;
  for (const Ranked& item : items) varying |= item.key ^ items[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    if (static_cast<uint8_t>(varying >> shift) == 0) continue;
    std::array<size_t, 256> places = {};
    for (const Ranked& item : items) ++places[static_cast<uint8_t>(item.key >> shift)];
    size_t next = 0;
    for (size_t& place : places) next += std::exchange(place, next);
    for (const Ranked& item : items) {
      spare[places[static_cast<uint8_t>(item.key >> shift)]++] = item;
    }
    std::swap(items, spare);
  }
  return items;
}

// This is quickselect. Each round counts the keys on either side of the pivot, and then keeps only
// those on the side that has position `n`.
uint64_t NthKey(std::span<uint64_t> keys, int64_t n) {
  // Only keys that were chosen to defeat the pivots need more rounds.
  for (int round = 0; round < 64; ++round) {
    const uint64_t a = keys.front();
    const uint64_t b = keys[keys.size() / 2];
    const uint64_t pivot = std::clamp(keys.back(), std::min(a, b), std::max(a, b));
    int64_t below = 0;
    int64_t not_above = 0;
    for (const uint64_t key : keys) {
      below += key < pivot;
      not_above += key <= pivot;
    }
    if (n >= below && n < not_above) return pivot;
    const uint64_t flip = n < below ? 0 : UINT64_MAX;
    if (n >= below) n -= not_above;
    size_t kept = 0;
    for (const uint64_t key : keys) {
      keys[kept] = key;
      kept += (key ^ flip) < (pivot ^ flip);
    }
    keys = keys.first(kept);
  }
  std::ranges::nth_element(keys, keys.begin() + n);
  return keys[n];
}

}  // namespace tenon::cpu
