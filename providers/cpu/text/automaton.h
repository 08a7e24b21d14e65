// A table of states that matches a simple pattern against ASCII text, with one look-up for each
// character. Regex uses it where it can, and PCRE2 for everything else.

#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tenon::cpu {

inline constexpr int kAsciiCharacters = 128;

// A part of a pattern. `a(b|c)*` is a set, an opening, a set, an alternative, a set, a closing and
// a repetition.
struct PatternToken {
  enum Kind : uint8_t { kSet, kOpening, kClosing, kAlternative, kRepetition };
  static constexpr int kUnbounded = -1;

  Kind kind;
  std::bitset<kAsciiCharacters> characters{};  // Those of a set.
  int least = 0;                               // The bounds of a repetition.
  int most = 0;
};

class Automaton {
 public:
  // Returns nothing if the tokens are no pattern, or if the table would be too large.
  static std::optional<Automaton> Of(std::span<const PatternToken> tokens);

  // Returns the length of the longest match at the start of `text`, which must be ASCII, or npos.
  size_t Longest(std::string_view text) const {
    size_t longest = accepts_[kStart] != 0 ? 0 : std::string_view::npos;
    size_t state = kStart;
    for (size_t i = 0; i < text.size() && state != kDead; ++i) {
      state = next_[state * kAsciiCharacters + static_cast<uint8_t>(text[i])];
      longest = accepts_[state] != 0 ? i + 1 : longest;
    }
    return longest;
  }

 private:
  static constexpr size_t kDead = 0;
  static constexpr size_t kStart = 1;

  std::vector<uint16_t> next_;
  std::vector<uint8_t> accepts_;
};

}  // namespace tenon::cpu
