#include "core/compiler/rewrites/formula.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace tenon::core {
namespace {

// Splits "tenon.lowered.Conv" into its domain and its operator.
std::pair<std::string_view, std::string_view> SplitDomain(std::string_view name) {
  const size_t dot = name.rfind('.');
  return {dot != std::string_view::npos ? name.substr(0, dot) : "", name.substr(dot + 1)};
}

// A recursive-descent parser. Each function consumes one construct, and returns its term's index.
class FormulaParser {
 public:
  explicit FormulaParser(std::string_view text) : text_(text), rest_(text) {}

  Formula Parse() {
    while (rest_.find('=') != std::string_view::npos) {
      const std::string_view name = TakeWord();
      Expect("=");
      const size_t term = ParseEither();
      formula_.terms[term].name = name;
      Expect(";");
    }
    formula_.root = ParseEither();
    Check(rest_.empty());
    return std::move(formula_);
  }

 private:
  void Check(bool is_valid) const {
    if (!is_valid) Fail(TENON_INTERNAL_ERROR, "the formula ", text_, " is wrong before: ", rest_);
  }

  bool Take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) { Check(Take(token)); }

  std::string_view TakeWord() {
    Take("");
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" (),;=|+-*/"));
    Check(!word.empty());
    rest_.remove_prefix(word.size());
    return word;
  }

  size_t Add(Term term) {
    formula_.terms.push_back(std::move(term));
    return formula_.terms.size() - 1;
  }

  size_t AddBinary(std::string_view op, size_t left, size_t right) {
    return Add({.kind = op.empty() ? Term::Kind::kEither : Term::Kind::kOperator,
                .op = op,
                .operands = {left, right}});
  }

  size_t ParseEither() {
    size_t term = ParseSum();
    while (Take("|")) term = AddBinary("", term, ParseSum());
    return term;
  }

  size_t ParseSum() {
    for (size_t term = ParseProduct();;) {
      const char* op = Take("+") ? "Add" : Take("-") ? "Sub" : nullptr;
      if (op == nullptr) return term;
      term = AddBinary(op, term, ParseProduct());
    }
  }

  size_t ParseProduct() {
    for (size_t term = ParseAtom();;) {
      const char* op = Take("*") ? "Mul" : Take("/") ? "Div" : nullptr;
      if (op == nullptr) return term;
      term = AddBinary(op, term, ParseAtom());
    }
  }

  // Reads digits with at most one point. Emscripten's std::from_chars reads no floats.
  double Decimal(std::string_view word) const {
    double digits = 0;
    double divisor = 1;
    const size_t point = word.find('.');
    for (size_t i = 0; i < word.size(); ++i) {
      if (i == point) continue;
      Check(word[i] >= '0' && word[i] <= '9');
      digits = digits * 10 + (word[i] - '0');
      if (i > point) divisor *= 10;
    }
    return digits / divisor;
  }

  size_t ParseAtom() {
    if (Take("(")) {
      const size_t term = ParseEither();
      Expect(")");
      return term;
    }
    if (Take("#")) return Add({.kind = Term::Kind::kAnyScalar, .name = TakeWord()});
    if (Take("@")) return ParseOperands({.property = PropertyNamed(TakeWord())});
    const std::string_view word = TakeWord();
    if (word[0] >= '0' && word[0] <= '9') {
      return Add({.kind = Term::Kind::kScalar, .number = Decimal(word)});
    }
    const auto [domain, op] = SplitDomain(word);
    if (op[0] >= 'A' && op[0] <= 'Z') return ParseOperands({.domain = domain, .op = op});
    const size_t known = formula_.Find(word);
    return known < formula_.terms.size() ? known : Add({.name = word});
  }

  size_t ParseOperands(Term term) {
    term.kind = Term::Kind::kOperator;
    if (Take("(")) {
      term.is_at_any_input = Take("...");
      do {
        term.operands.push_back(ParseEither());
      } while (Take(","));
      Expect(")");
    }
    return Add(std::move(term));
  }

  Properties PropertyNamed(std::string_view name) const {
    const Properties property = name == "elementwise" ? kElementwise
                                : name == "epilogue"  ? kEpilogue
                                : name == "reduction" ? kReduction
                                : name == "view"      ? kView
                                : name == "window"    ? kWindow
                                                      : kPlain;
    Check(property != kPlain);
    return property;
  }

  std::string_view text_;
  std::string_view rest_;
  Formula formula_;
};

}  // namespace

Formula Formula::Parse(std::string_view text) { return FormulaParser(text).Parse(); }

size_t Formula::Find(std::string_view name) const {
  return std::ranges::find(terms, name, &Term::name) - terms.begin();
}

std::vector<MadeOperator> MadeOperator::ParseList(std::string_view list) {
  std::vector<MadeOperator> operators;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(' '));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    const std::string_view name = item.substr(0, item.find_first_of("-/"));
    const auto [domain, op] = SplitDomain(name);
    MadeOperator made = {domain, op, 1, item.ends_with("/any")};
    if (item.substr(name.size()).starts_with('-')) {
      std::from_chars(item.data() + name.size() + 1, item.data() + item.size(), made.opset);
    }
    operators.push_back(made);
  }
  return operators;
}

}  // namespace tenon::core
