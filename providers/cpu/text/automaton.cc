// This is Glushkov's construction. Each set of characters in the pattern is a position, and a state
// is the set of positions at which the text so far can have ended.

#include "providers/cpu/text/automaton.h"

#include <algorithm>
#include <unordered_map>

namespace tenon::cpu {
namespace {

constexpr size_t kMostPositions = 256;
constexpr size_t kMostStates = 512;
using Positions = std::bitset<kMostPositions>;

// What its neighbours need to know of a part of the pattern.
struct Fragment {
  bool may_be_empty = true;
  Positions first;
  Positions last;
};

// Parses the tokens, and records which position can follow which. Position 0 is the start.
class PositionGraph {
 public:
  explicit PositionGraph(std::span<const PatternToken> tokens) : tokens_(tokens) {
    ends = Joined({false, 1, 1}, Alternatives()).last;
    is_valid = is_valid && next_ == tokens_.size();
  }

  bool is_valid = true;
  Positions ends;
  std::vector<Positions> followers = {{}};
  std::vector<Positions> matching = std::vector<Positions>(kAsciiCharacters);  // By character.

 private:
  bool Skip(PatternToken::Kind kind) {
    const bool comes = is_valid && next_ < tokens_.size() && tokens_[next_].kind == kind;
    next_ += comes ? 1 : 0;
    return comes;
  }

  void Link(const Positions& from, const Positions& to) {
    for (size_t i = 0; i < followers.size(); ++i) {
      if (from[i]) followers[i] |= to;
    }
  }

  Fragment Joined(const Fragment& a, const Fragment& b) {
    Link(a.last, b.first);
    return {a.may_be_empty && b.may_be_empty, a.may_be_empty ? a.first | b.first : a.first,
            b.may_be_empty ? a.last | b.last : b.last};
  }

  Fragment Alternatives() {
    Fragment any = {.may_be_empty = false};
    do {
      Fragment sequence;
      while (const std::optional<Fragment> item = Repeated()) sequence = Joined(sequence, *item);
      any = {any.may_be_empty || sequence.may_be_empty, any.first | sequence.first,
             any.last | sequence.last};
    } while (Skip(PatternToken::kAlternative));
    return any;
  }

  // A counted repetition parses its item again for each copy.
  std::optional<Fragment> Repeated() {
    const size_t start = next_;
    std::optional<Fragment> copy = Item();
    if (!copy || !Skip(PatternToken::kRepetition)) return copy;
    const size_t end = next_;
    const PatternToken& bounds = tokens_[end - 1];
    const bool loops = bounds.most == PatternToken::kUnbounded;
    const int copies = loops ? std::max(bounds.least, 1) : bounds.most;
    Fragment all;
    for (int i = 0; i < copies && is_valid; ++i) {
      next_ = start;
      if (i > 0) copy = Item();
      if (!copy) break;
      copy->may_be_empty = copy->may_be_empty || i >= bounds.least;
      if (loops && i + 1 == copies) Link(copy->last, copy->first);
      all = Joined(all, *copy);
    }
    next_ = end;
    return all;
  }

  std::optional<Fragment> Item() {
    if (Skip(PatternToken::kOpening)) {
      is_valid = ++groups_ <= kMostPositions;
      const Fragment group = Alternatives();
      is_valid = Skip(PatternToken::kClosing);
      return group;
    }
    if (!Skip(PatternToken::kSet)) return std::nullopt;
    const size_t position = followers.size();
    is_valid = position < kMostPositions;
    if (!is_valid) return Fragment();
    followers.emplace_back();
    for (int c = 0; c < kAsciiCharacters; ++c) {
      matching[c][position] = tokens_[next_ - 1].characters[c];
    }
    const Positions own = Positions().set(position);
    return Fragment{false, own, own};
  }

  std::span<const PatternToken> tokens_;
  size_t next_ = 0;
  size_t groups_ = 0;
};

}  // namespace

std::optional<Automaton> Automaton::Of(std::span<const PatternToken> tokens) {
  const PositionGraph graph(tokens);
  if (!graph.is_valid) return std::nullopt;
  Automaton automaton;
  std::vector<Positions> states = {0, 1};
  std::unordered_map<Positions, size_t> numbers = {{states[kDead], kDead},
                                                   {states[kStart], kStart}};
  for (size_t state = 0; state < states.size(); ++state) {
    if (states.size() > kMostStates) return std::nullopt;
    automaton.accepts_.push_back((states[state] & graph.ends).any() ? 1 : 0);
    Positions reachable;
    for (size_t i = 0; i < graph.followers.size(); ++i) {
      if (states[state][i]) reachable |= graph.followers[i];
    }
    for (const Positions& matching : graph.matching) {
      const auto [entry, is_new] = numbers.try_emplace(reachable & matching, states.size());
      if (is_new) states.push_back(entry->first);
      automaton.next_.push_back(static_cast<uint16_t>(entry->second));
    }
  }
  return automaton;
}

}  // namespace tenon::cpu
