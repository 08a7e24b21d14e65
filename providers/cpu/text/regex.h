// Regular expressions over UTF-8, in the syntax of RE2, which ONNX prescribes. Matching never
// backtracks, so no pattern takes exponential time.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "providers/cpu/text/automaton.h"

// NOLINTBEGIN(readability-identifier-naming): PCRE2's own types.
struct pcre2_real_code_8;
struct pcre2_real_match_context_8;
struct pcre2_real_match_data_8;
// NOLINTEND(readability-identifier-naming)

namespace tenon::cpu {

// A compiled pattern. Copies are cheap, and any number of threads may search with one.
class Regex {
 public:
  // Throws if the pattern is invalid.
  explicit Regex(std::string_view pattern);

 private:
  friend class RegexSearch;

  Regex() = default;
  void Compile(const std::string& translated, std::string_view original);
  void MakeAutomaton(std::span<const std::string> parts);

  std::shared_ptr<pcre2_real_code_8> code_;
  std::shared_ptr<pcre2_real_match_context_8> limits_;
  std::shared_ptr<const Automaton> automaton_;  // Null if the pattern is not simple enough.
  // Whether the automaton lacks the pattern's leading ^ or trailing $, so that it cannot search.
  bool has_anchors_ = false;
};

// Searches one text, on one thread. The first search throws if the text is not valid UTF-8.
class RegexSearch {
 public:
  RegexSearch(const Regex& regex, std::string_view text);

  bool MatchesWhole();
  // Returns the leftmost-longest match that starts at byte `from` or later. The result points into
  // the text, and may be empty. `^` and `\b` see the text before `from`. `from` must not lie inside
  // a character.
  std::optional<std::string_view> Find(size_t from);

 private:
  std::optional<std::string_view> Match(size_t from, uint32_t options);

  const Regex& regex_;
  std::string_view text_;
  const Automaton* automaton_;                    // Null if PCRE2 has to match this text.
  size_t checked_from_ = std::string_view::npos;  // The text from here on is valid UTF-8.
  std::unique_ptr<pcre2_real_match_data_8, void (*)(pcre2_real_match_data_8*)> match_;
  std::vector<int> states_;
};

}  // namespace tenon::cpu
