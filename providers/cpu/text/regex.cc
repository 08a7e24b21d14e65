// Regular expressions on PCRE2's DFA matcher, which follows all paths of a pattern at once, as RE2
// does. Each pattern is first translated where the two libraries would read it differently.
//
// PCRE2 takes tens of nanoseconds for a character, so most patterns also become an Automaton.

#include "providers/cpu/text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8  // NOLINT(readability-identifier-naming)
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <tenon/types.hpp>
#include <utility>

#include "providers/cpu/text/ascii.h"

namespace tenon::cpu {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Translates a pattern of RE2 into the pattern of PCRE2 that has the same matches. Invalid syntax
// is passed through, for PCRE2 to refuse.
class Translation {
 public:
  explicit Translation(std::string_view pattern) : rest_(pattern) {
    while (!rest_.empty()) {
      if (const size_t length = RepetitionLength()) {
        Repeat(parts_.emplace_back(Take(length)));
      } else if (Skip("\\Q")) {
        while (!rest_.empty() && !Skip("\\E")) AddAtom(Literal());
      } else if (rest_[0] == '(' || rest_[0] == ')' || rest_[0] == '|') {
        atom_ = std::string::npos;
        result_ += parts_.emplace_back(Grouping());
      } else {
        AddAtom(Atom());
      }
    }
  }

  const std::string& result() const { return result_; }
  // The atoms, repetitions, brackets and bars of the result, in order.
  std::span<const std::string> parts() const { return parts_; }

 private:
  std::string Take(size_t length) {
    std::string taken(rest_.substr(0, length));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string TakeThrough(char last) { return Take(std::min(rest_.find(last), rest_.size()) + 1); }

  bool Skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  void AddAtom(const std::string& atom) {
    atom_ = result_.size();
    result_ += parts_.emplace_back(atom);
  }

  // Returns the length of a leading *, +, ?, {n}, {n,} or {n,m}, or else 0. Any other brace is a
  // literal.
  size_t RepetitionLength() const {
    if (rest_[0] == '*' || rest_[0] == '+' || rest_[0] == '?') return 1;
    if (rest_[0] != '{') return 0;
    size_t end = rest_.find_first_not_of(kDigits, 1);
    if (end == 1 || end == std::string_view::npos) return 0;
    if (rest_[end] == ',') end = rest_.find_first_not_of(kDigits, end + 1);
    return end != std::string_view::npos && rest_[end] == '}' ? end + 1 : 0;
  }

  // Rewrites x+ as (?:x)+, and x{n,} likewise. For a bare x, the matcher keeps a state for each
  // count of repetitions, which makes (\w+)+ take cubic time. It does not count those of a group.
  void Repeat(const std::string& repetition) {
    if (atom_ != std::string::npos && (repetition == "+" || repetition.ends_with(",}"))) {
      result_.insert(atom_, "(?:") += ')';
    }
    atom_ = std::string::npos;
    result_ += repetition;
  }

  std::string Grouping() {
    if (rest_[0] == ')' && is_multiline_.size() > 1) is_multiline_.pop_back();
    if (rest_[0] != '(') return Take(1);
    const size_t flags_end = rest_.starts_with("(?") ? rest_.find_first_not_of("imsU-", 2) : 0;
    const char closer = flags_end < rest_.size() ? rest_[flags_end] : '\0';
    if (closer != ')') is_multiline_.push_back(is_multiline_.back());
    if (closer == ')' || closer == ':') {
      std::string flags = Take(flags_end + 1);
      if (const size_t m = flags.rfind('m'); m != flags.npos) {
        is_multiline_.back() = m < flags.find('-');
      }
      return flags;
    }
    const bool is_behind = rest_.starts_with("(?<=") || rest_.starts_with("(?<!");
    if (!is_behind && (Skip("(?P<") || Skip("(?<"))) {
      TakeThrough('>');  // Nothing is captured, so names do not matter.
      return "(";
    }
    return Take(rest_.starts_with("(?") ? 2 : 1);
  }

  std::string Atom() {
    if (rest_[0] == '[') return Class();
    if (rest_[0] == '.') return Take(1);
    if (Skip("\\s")) return "[" + std::string(kSpaces) + "]";
    if (Skip("\\S")) return "[^" + std::string(kSpaces) + "]";
    // PCRE2's $ also matches before a final line feed. The option that turns this off would break
    // (?m) in the DFA matcher.
    if (!is_multiline_.back() && Skip("$")) return "(?:\\z)";
    // PCRE2 repeats an assertion only as a group.
    for (const std::string_view assertion : {"^", "$", "\\A", "\\z", "\\b", "\\B"}) {
      if (Skip(assertion)) return "(?:" + std::string(assertion) + ")";
    }
    return rest_[0] == '\\' ? Escape() : Literal();
  }

  // Takes one character, and escapes it so that it is a literal both inside and outside a class.
  std::string Literal() {
    size_t length = 1;
    while (length < rest_.size() && (rest_[length] & 0xC0) == 0x80) ++length;
    const bool is_special = std::string_view(R"(\^$.|?*+()[]{}-)").find(rest_[0]) != rest_.npos;
    return (is_special ? "\\" : "") + Take(length);
  }

  std::string Escape() {
    if (Skip("\\v")) return "\\x0B";
    if (rest_.starts_with("\\x{")) return TakeThrough('}');
    if (rest_.starts_with("\\x")) return Take(4);
    if (rest_.starts_with("\\p") || rest_.starts_with("\\P")) return Property();
    const size_t octal_end = std::min(rest_.find_first_not_of("01234567", 1), rest_.size());
    return Take(std::clamp<size_t>(octal_end, 2, 4));
  }

  // Translates \p{...}. In PCRE2, a script's bare name includes the characters that it shares with
  // other scripts. The prefix "sc:" leaves those out, as RE2 does.
  std::string Property() {
    std::string property = Take(2);
    if (!Skip("{")) return property + Take(1);
    property += Skip("^") ? "{^" : "{";
    const std::string name = TakeThrough('}');
    const bool is_script = name == "Yi}" || (name.size() > 3 && name != "Any}");
    return property + (is_script ? "sc:" : "") + name;
  }

  std::string Class() {
    std::string members = Take(rest_.starts_with("[^") ? 2 : 1);
    // PCRE2 would take [:a:], [.a.] and [=a=] for misplaced POSIX classes.
    if (rest_.starts_with(':') || rest_.starts_with('=')) members += '\\';
    for (bool is_first = true; !rest_.empty(); is_first = false) {
      if (!is_first && Skip("]")) return members + ']';
      if (const std::string set = Set(); !set.empty()) {
        members += set;
        continue;
      }
      members += Member();
      if (rest_.size() > 1 && rest_[1] != ']' && Skip("-")) members += '-' + Member();
    }
    return members;
  }

  std::string Member() { return rest_[0] == '\\' ? Escape() : Literal(); }

  // Takes a named set such as \d or [:alpha:] inside a class. Returns an empty string if none comes
  // next. A hyphen after such a set is a literal.
  std::string Set() {
    if (Skip("\\s")) return std::string(kSpaces);
    if (Skip("\\S")) return R"(\x00-\x08\x0B\x0E-\x1F\x21-\x{10FFFF})";
    if (rest_.starts_with("[:") && rest_.find(":]", 2) != rest_.npos) return TakeThrough(']');
    const bool is_set = rest_.size() > 1 && rest_[0] == '\\' &&
                        std::string_view("dDwWpP").find(rest_[1]) != rest_.npos;
    return is_set ? Escape() : "";
  }

  static constexpr std::string_view kSpaces = R"(\t\n\f\r )";  // PCRE2's \s also has \v.

  std::string_view rest_;
  std::string result_ = "(*LF)";
  std::vector<std::string> parts_;
  std::vector<bool> is_multiline_ = {false};  // For the pattern, and for each open group.
  // Where the last item of `result_` starts, or npos if that item is not a single atom.
  size_t atom_ = std::string::npos;
};

PCRE2_SPTR Units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

[[noreturn]] void Refuse(std::string_view what, int error) {
  PCRE2_UCHAR message[128];
  pcre2_get_error_message(error, message, std::size(message));
  Fail(TENON_INVALID_ARGUMENT, what, ": ", reinterpret_cast<const char*>(message));
}

// Whether an atom always matches exactly one character.
bool IsOneCharacter(std::string_view atom) {
  if (atom[0] == '[') {
    return std::ranges::none_of(std::array{"\\Q", "\\c", "[:<:]", "[:>:]"},
                                [&](const char* odd) { return atom.find(odd) != atom.npos; });
  }
  if (atom[0] != '\\') return atom[0] != '(';
  if (atom.starts_with("\\x")) {
    return atom.starts_with("\\x{") ||
           atom.find_first_not_of("0123456789abcdefABCDEF", 2) == atom.npos;
  }
  return atom.size() > 1 && (std::ispunct(static_cast<uint8_t>(atom[1])) != 0 ||
                             std::string_view("dDwWpPafnrt ").find(atom[1]) != atom.npos);
}

PatternToken RepetitionToken(const std::string& text) {
  constexpr int kUnbounded = PatternToken::kUnbounded;
  if (text[0] != '{') {
    return {PatternToken::kRepetition, {}, text == "+" ? 1 : 0, text == "?" ? 1 : kUnbounded};
  }
  // PCRE2 has checked that the numbers are in range.
  const size_t comma = text.find(',');
  const int least = std::stoi(text.substr(1));
  return {PatternToken::kRepetition,
          {},
          least,
          comma == text.npos     ? least
          : text.ends_with(",}") ? kUnbounded
                                 : std::stoi(text.substr(comma + 1))};
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  const Translation translation(pattern);
  Compile(translation.result(), pattern);
  constexpr size_t kMostParts = 512;
  if (translation.parts().size() <= kMostParts) MakeAutomaton(translation.parts());
}

void Regex::Compile(const std::string& translated, std::string_view original) {
  limits_.reset(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!limits_) throw std::bad_alloc();
  // The match limit counts the positions where a match may start, and a long text has many.
  pcre2_set_match_limit(limits_.get(), std::numeric_limits<uint32_t>::max());

  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_ALT_CIRCUMFLEX | PCRE2_NO_AUTO_CAPTURE |
                                PCRE2_NO_AUTO_POSSESS | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  size_t offset = 0;
  code_.reset(
      pcre2_compile(Units(translated), translated.size(), kOptions, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code_) Refuse(Text("the pattern \"", original, "\" is invalid"), error);
}

// PCRE2 itself is asked which characters each atom matches, so the two matchers cannot disagree on
// classes or on case.
void Regex::MakeAutomaton(std::span<const std::string> parts) {
  std::string flags = "(*LF)";
  if (!parts.empty() && parts[0].starts_with("(?") && !parts[0].starts_with("(?:") &&
      parts[0].ends_with(')')) {
    flags += parts[0];
    parts = parts.subspan(1);
  }
  const size_t count = parts.size();
  if (!parts.empty() && parts.front() == "(?:^)") parts = parts.subspan(1);
  if (!parts.empty() && parts.back() == "(?:\\z)") parts = parts.first(parts.size() - 1);
  has_anchors_ = parts.size() < count;

  std::map<std::string, PatternToken> known = {{"(", {PatternToken::kOpening}},
                                               {"(?:", {PatternToken::kOpening}},
                                               {")", {PatternToken::kClosing}},
                                               {"|", {PatternToken::kAlternative}}};
  std::vector<PatternToken> tokens;
  bool may_be_lazy = false;
  for (const std::string& part : parts) {
    // Laziness does not change the longest match.
    if (std::exchange(may_be_lazy, false) && part == "?") continue;
    if (std::string_view("*+?{").find(part[0]) != std::string_view::npos) {
      tokens.push_back(RepetitionToken(part));
      may_be_lazy = true;
      continue;
    }
    const auto [entry, is_new] = known.try_emplace(part, PatternToken{PatternToken::kSet});
    if (is_new) {
      if (!IsOneCharacter(part)) return;
      Regex atom;
      atom.Compile(flags + part, part);
      for (int c = 0; c < kAsciiCharacters; ++c) {
        const char character = static_cast<char>(c);
        entry->second.characters[c] = RegexSearch(atom, {&character, 1}).MatchesWhole();
      }
    }
    tokens.push_back(entry->second);
  }
  if (std::optional<Automaton> automaton = Automaton::Of(tokens)) {
    automaton_ = std::make_shared<const Automaton>(*std::move(automaton));
  }
}

RegexSearch::RegexSearch(const Regex& regex, std::string_view text)
    : regex_(regex),
      text_(text),
      automaton_(regex.automaton_ && IsAscii(text) ? regex.automaton_.get() : nullptr),
      match_(nullptr, pcre2_match_data_free) {}

bool RegexSearch::MatchesWhole() {
  if (automaton_ != nullptr) return automaton_->Longest(text_) == text_.size();
  const std::optional<std::string_view> longest = Match(0, PCRE2_ANCHORED);
  return longest && longest->size() == text_.size();
}

std::optional<std::string_view> RegexSearch::Find(size_t from) {
  if (from > text_.size()) return std::nullopt;
  if (automaton_ == nullptr || regex_.has_anchors_) return Match(from, 0);
  for (; from <= text_.size(); ++from) {
    const size_t length = automaton_->Longest(text_.substr(from));
    if (length != std::string_view::npos) return text_.substr(from, length);
  }
  return std::nullopt;
}

std::optional<std::string_view> RegexSearch::Match(size_t from, uint32_t options) {
  if (!match_) {
    match_.reset(pcre2_match_data_create(1, nullptr));
    if (!match_) throw std::bad_alloc();
    states_.resize(256);
  }
  // PCRE2 would otherwise check the whole rest of the text before each match.
  const bool splits_a_character = from < text_.size() && (text_[from] & 0xC0) == 0x80;
  if (from >= checked_from_ && !splits_a_character) options |= PCRE2_NO_UTF_CHECK;
  int result = 0;
  while ((result = pcre2_dfa_match(regex_.code_.get(), Units(text_), text_.size(), from, options,
                                   match_.get(), regex_.limits_.get(), states_.data(),
                                   states_.size())) == PCRE2_ERROR_DFA_WSSIZE) {
    states_.resize(4 * states_.size());
  }
  if (result < PCRE2_ERROR_NOMATCH) Refuse("a string cannot be matched", result);
  checked_from_ = std::min(checked_from_, from);
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  const size_t* bounds = pcre2_get_ovector_pointer(match_.get());
  return text_.substr(bounds[0], bounds[1] - bounds[0]);
}

}  // namespace tenon::cpu
