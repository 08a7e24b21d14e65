// com.microsoft.Tokenizer: cuts each text into the matches of a pattern, into the pieces between
// separators, or into characters. Text is UTF-8, and a token refers to the bytes of its text.

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/text/regex.h"

namespace tenon::cpu {
namespace {

using Tokens = std::vector<std::string_view>;

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

// Returns the offset of the character after the one at `offset`. If `offset` is the end of the
// text, returns one more.
size_t NextCharacter(std::string_view text, size_t offset) {
  for (++offset; offset < text.size() && !StartsCharacter(text[offset]);) ++offset;
  return offset;
}

class Tokenizer {
 public:
  explicit Tokenizer(const Attributes& attributes) : min_characters_(attributes.Int("mincharnum")) {
    Require(min_characters_ > 0, "mincharnum is ", min_characters_, ", not positive");
    const std::span<const TenonString> separators = attributes.Strings("separators");
    const std::string_view pattern = attributes.String("tokenexp");
    Require(!separators.empty() || !pattern.empty(), "expected separators or tokenexp");
    if (separators.empty() ? pattern == "." : separators.size() == 1 && separators[0].length == 0) {
      Require(min_characters_ == 1, "single characters cannot have a mincharnum of ",
              min_characters_);
      pattern_.emplace("(?s).");
    } else if (separators.empty()) {
      pattern_.emplace(pattern);
    } else {
      for (const TenonString separator : separators) separators_.emplace_back(View(separator));
    }
  }

  void Run(const KernelContext& context) const {
    const std::span<const TenonString> texts = context.Input<TenonString>(0);
    std::vector<Tokens> rows(texts.size());
    ParallelItems(context, std::ssize(texts), kCostOfAText, [&](int64_t i) {
      rows[i] = pattern_ ? Matches(*pattern_, View(texts[i])) : Pieces(View(texts[i]));
    });
    size_t width = 0;
    for (const Tokens& row : rows) width = std::max(width, row.size());
    const bool marks = width > 0 && context.attributes().Flag("mark");
    width += marks ? 2 : 0;

    Dims shape = context.input(0).shape();
    if (!texts.empty()) shape.push_back(0);
    shape.back() = static_cast<int64_t>(width);
    context.ShapeOutput(0, kString, shape);
    TenonString* next = context.Output<TenonString>(0).data();
    const std::string_view padding = context.attributes().String("pad_value", "");
    for (Tokens& row : rows) {
      if (marks) {
        row.insert(row.begin(), "\x02");  // ASCII's start of text,
        row.emplace_back("\x03");         // and its end of text.
      }
      for (size_t i = 0; i < width; ++i) {
        const std::string_view token = i < row.size() ? row[i] : padding;
        *next++ = {token.data(), token.size()};
      }
    }
  }

 private:
  static constexpr int64_t kCostOfAText = 4096;

  bool IsLongEnough(std::string_view token) const {
    return std::ranges::count_if(token, StartsCharacter) >= min_characters_;
  }

  // After a match that is too short, the search goes on from its second character.
  Tokens Matches(const Regex& pattern, std::string_view text) const {
    Tokens tokens;
    RegexSearch search(pattern, text);
    for (size_t from = 0; from < text.size();) {
      const std::optional<std::string_view> match = search.Find(from);
      if (!match) break;
      const size_t start = match->data() - text.data();
      const bool is_token = IsLongEnough(*match);
      if (is_token) tokens.push_back(*match);
      from = is_token ? start + match->size() : NextCharacter(text, start);
    }
    return tokens;
  }

  // Applies the separators in turn, each to the pieces that the earlier ones left. An empty match
  // drops one character.
  Tokens Pieces(std::string_view whole) const {
    Tokens pieces = {whole};
    for (const Regex& separator : separators_) {
      for (const std::string_view text : std::exchange(pieces, {})) {
        RegexSearch search(separator, text);
        for (size_t from = 0; from < text.size();) {
          const std::string_view match = search.Find(from).value_or(text.substr(text.size()));
          const size_t start = match.data() - text.data();
          const std::string_view piece = text.substr(from, start - from);
          if (IsLongEnough(piece)) pieces.push_back(piece);
          from = match.empty() ? NextCharacter(text, start) : start + match.size();
        }
      }
    }
    return pieces;
  }

  int64_t min_characters_;  // The fewest characters that a token has.
  std::optional<Regex> pattern_;
  std::vector<Regex> separators_;
};

}  // namespace

Kernel MakeTokenizer(PrepareContext& context) {
  return {
      [tokenizer = Tokenizer(context.attributes())](KernelContext& run) { tokenizer.Run(run); }};
}

}  // namespace tenon::cpu
