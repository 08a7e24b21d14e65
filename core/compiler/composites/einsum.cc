// Einsum. Operands are contracted from left to right, each pair by one MatMul whose rows, columns
// and depth are groups of axes.

#include <algorithm>
#include <string>
#include <vector>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

// One letter for each axis. Those that an ellipsis stands for are small numbers.
using Labels = std::string;

struct Term {
  Wire value;
  Labels labels;
};

bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels Among(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return Has(others, label) != wanted; });
  return labels;
}

Labels Without(const Labels& labels, const Labels& others) { return Among(labels, others, false); }

// Ellipses broadcast, so their labels are counted from the end.
Labels Parse(std::string_view text, int64_t ellipsis_axes) {
  Labels labels;
  for (bool has_ellipsis = false; !text.empty();) {
    if (text.starts_with("...") && !std::exchange(has_ellipsis, true)) {
      for (int64_t axis = ellipsis_axes; axis > 0; --axis) labels += static_cast<char>(axis);
      text.remove_prefix(3);
      continue;
    }
    Require((text[0] | ' ') >= 'a' && (text[0] | ' ') <= 'z', "the equation is malformed at \"",
            text, "\"");
    labels += text[0];
    text.remove_prefix(1);
  }
  return labels;
}

bool HasEllipsis(std::string_view text) { return text.find("...") != text.npos; }

class Einsum {
 public:
  explicit Einsum(Composite& c) : c_(c) {}

  Wire Expand() {
    const Labels result = ReadEquation();
    Term total = terms_[0];
    for (size_t next = 1; next < terms_.size(); ++next) {
      Labels needed = result;
      for (size_t later = next + 1; later < terms_.size(); ++later) needed += terms_[later].labels;
      total = Contract(total, terms_[next], needed);
    }
    const Wire y = Arranged(Keeping(total, result), result);
    return fillers_.empty() ? y : WithoutFillers(y, result);
  }

 private:
  // Returns the result's labels.
  Labels ReadEquation() {
    std::string equation(c_.attributes().String("equation", ""));
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    std::string_view rest = std::string_view(equation).substr(0, arrow);
    Require(std::ranges::count(rest, ',') + 1 == std::ssize(c_.node().inputs), "the equation \"",
            equation, "\" does not have one term for each input");
    std::vector<std::string_view> texts(c_.node().inputs.size());
    for (std::string_view& text : texts) {
      text = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    }
    Labels all;
    const int64_t filled_axes = FilledAxes(texts);
    int64_t ellipsis_axes = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      const std::string_view text = texts[i];
      Wire value = c_.input(i);
      int64_t unnamed = 0;
      if (HasEllipsis(text) && filled_axes > 0) {
        value = WithFillers(value, text, filled_axes);
        unnamed = filled_axes;
      } else if (HasEllipsis(text)) {
        unnamed = value.rank() - std::ssize(Parse(text, 0));
      }
      const Labels labels = Parse(text, unnamed);
      Require(!value.has_rank() || std::ssize(labels) == value.rank(), "the term \"", text,
              "\" does not fit the shape ", value.value->shape());
      ellipsis_axes = std::max(ellipsis_axes, unnamed);
      all += labels;
      // Sums of integers wrap around alike in any width.
      constexpr TypeSet kOddIntegers = {kInt8, kUint8, kInt16, kUint16, kUint32, kUint64};
      if (kOddIntegers.contains(value.type())) value = c_.Cast(value, kInt64);
      terms_.push_back(Diagonal({value, labels}));
    }
    if (arrow != std::string::npos) {
      Labels result = Parse(std::string_view(equation).substr(arrow + 2), ellipsis_axes);
      for (const char label : result) {
        Require(Has(all, label) && std::ranges::count(result, label) == 1, "the result of \"",
                equation, "\" has an unknown or repeated letter");
      }
      return result;
    }
    Labels result = Parse("...", ellipsis_axes);
    for (char label = 'A'; label <= 'z'; ++label) {
      if (std::ranges::count(all, label) == 1) result += label;
    }
    return result;
  }

  // With several ellipses of unknown length, a formula for each combination of lengths would be too
  // many. Each ellipsis is then filled up with leading axes of size 1, to as many axes as the
  // letters leave room for. Returns that number, or else 0.
  int64_t FilledAxes(std::span<const std::string_view> texts) const {
    int unknown = 0;
    Labels letters;
    size_t longest = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      unknown += HasEllipsis(texts[i]) && !c_.input(i).has_rank() ? 1 : 0;
      const Labels own = Parse(texts[i], 0);
      letters += Without(own, letters);
      longest = std::max({longest, letters.size(), own.size()});
    }
    return unknown > 1 ? TENON_MAX_RANK - static_cast<int64_t>(longest) : 0;
  }

  Wire WithFillers(Wire value, std::string_view text, int64_t filled_axes) {
    const auto start = static_cast<int64_t>(text.find("..."));
    const Wire rank = c_.Sizes(c_.Sizes(value, 0), 0);
    const Wire count = c_.Ints({filled_axes + std::ssize(Parse(text, 0))}) - rank;
    fillers_.push_back(count);
    return Reshaped(value, {c_.Sizes(value, 0, start), c_.Op("Expand", {c_.Ints({1}), count}),
                            c_.Sizes(value, start)});
  }

  // The result keeps as many axes as the longest ellipsis had.
  Wire WithoutFillers(Wire y, const Labels& labels) {
    const int64_t start =
        std::ranges::find_if(labels, [](char label) { return label < 'A'; }) - labels.begin();
    if (start == std::ssize(labels)) return y;
    const Wire count = c_.Ops("Min", fillers_, {}, 1)[0];
    const Wire kept = c_.Op("Slice", {c_.Sizes(y, start), count, c_.Ints({INT64_MAX})});
    return Reshaped(y, {c_.Sizes(y, 0, start), kept});
  }

  Wire Arranged(const Term& term, const Labels& order) {
    Dims axes;
    for (const char label : order) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
    return std::ranges::is_sorted(axes) ? term.value : c_.Transpose(term.value, axes);
  }

  // Where a label repeats, flattens those two axes and takes every (n + 1)th element.
  Term Diagonal(const Term& term) {
    for (size_t second = 0; second < term.labels.size(); ++second) {
      const size_t first = term.labels.find(term.labels[second]);
      if (first == second) continue;
      Dims order;
      Labels labels;
      for (size_t axis = 0; axis < term.labels.size(); ++axis) {
        if (axis == first || axis == second) continue;
        order.push_back(static_cast<int64_t>(axis));
        labels += term.labels[axis];
      }
      order.append(Dims{static_cast<int64_t>(first), static_cast<int64_t>(second)});
      const Wire square = c_.Transpose(term.value, order);
      const Wire size = c_.Sizes(square, -1);
      const Wire flat = Reshaped(square, {c_.Sizes(square, 0, -2), size * size});
      const Wire line = c_.Op(
          "Slice", {flat, c_.Ints({0}), c_.Ints({INT64_MAX}), c_.Ints({-1}), size + c_.Ints({1})});
      return Diagonal({line, labels + term.labels[first]});
    }
    return term;
  }

  // Sums over all other labels.
  Term Keeping(const Term& term, const Labels& needed) {
    Dims axes;
    for (const char label : Without(term.labels, needed)) {
      axes.push_back(static_cast<int64_t>(term.labels.find(label)));
    }
    if (axes.empty()) return term;
    return {c_.Op("ReduceSum", {term.value, c_.Ints(axes)}, {{"keepdims", 0}}),
            Among(term.labels, needed)};
  }

  // With an axis for each of these labels, of size 1 for those that it lacks.
  Wire Spread(const Term& term, const Labels& labels) {
    Dims missing;
    for (const char label : Without(labels, term.labels)) {
      missing.push_back(static_cast<int64_t>(labels.find(label)));
    }
    return c_.Unsqueeze(Arranged(term, Among(labels, term.labels)), missing);
  }

  Wire Reshaped(Wire value, Composite::Wires sizes) {
    return c_.Op("Reshape", {value, c_.Concat(sizes)}, {{"allowzero", 1}});
  }

  // Merges the `rows` axes after the batch into one, and the rest into another.
  Wire AsMatrices(Wire value, int64_t batch, int64_t rows, int64_t columns) {
    if (rows == 1 && columns == 1) return value;
    return Reshaped(value, {c_.Sizes(value, 0, batch),
                            c_.Op("ReduceProd", {c_.Sizes(value, batch, batch + rows)}),
                            c_.Op("ReduceProd", {c_.Sizes(value, batch + rows)})});
  }

  static bool Broadcasts(const Term& a, const Term& b, char label) {
    const auto is_one = [&](const Term& term) {
      return term.value.has_rank() && term.value.shape()[term.labels.find(label)] == 1;
    };
    return is_one(a) != is_one(b);
  }

  Term Contract(const Term& left, const Term& right, const Labels& needed) {
    const Term a = Keeping(left, needed + right.labels);
    const Term b = Keeping(right, needed + left.labels);
    const Labels batch = Among(Among(a.labels, b.labels), needed);
    const Labels depth = Without(a.labels, needed);
    const Labels rows = Without(a.labels, b.labels);
    const Labels columns = Without(b.labels, a.labels);
    if (depth.empty() || (rows + columns).empty() ||
        std::ranges::any_of(depth, [&](char label) { return Broadcasts(a, b, label); })) {
      const Labels all = a.labels + columns;
      return Keeping({Spread(a, all) * Spread(b, all), all}, needed);
    }
    const Wire x = Arranged(a, batch + rows + depth);
    const Wire y = Arranged(b, batch + depth + columns);
    const int64_t outer = std::ssize(batch);
    Wire product = c_.Op("MatMul", {AsMatrices(x, outer, std::ssize(rows), std::ssize(depth)),
                                    AsMatrices(y, outer, std::ssize(depth), std::ssize(columns))});
    if (rows.size() != 1 || columns.size() != 1) {
      product = Reshaped(product,
                         {c_.Sizes(product, 0, outer), c_.Sizes(x, outer, outer + std::ssize(rows)),
                          c_.Sizes(y, outer + std::ssize(depth))});
    }
    return {product, batch + rows + columns};
  }

  Composite& c_;
  std::vector<Term> terms_;
  std::vector<Wire> fillers_;  // How many axes each ellipsis was filled up with.
};

}  // namespace

void ExpandEinsum(Composite& c) { c.Return(c.Cast(Einsum(c).Expand(), c.input(0).type())); }

}  // namespace tenon::core
