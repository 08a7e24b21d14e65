// StringConcat, StringSplit and StringNormalizer. Text is UTF-8.

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <filesystem>
#include <string>
#include <unordered_set>
#include <vector>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

TenonString Element(std::string_view text) { return {text.data(), text.size()}; }

TenonString InScratch(const Context& context, std::string_view text) {
  return {std::ranges::copy(text, context.Scratch<char>(std::ssize(text))).out - text.size(),
          text.size()};
}

void StringConcat(const KernelContext& context) {
  const Shape shape = context.output(0).shape();
  const Dims strides[] = {BroadcastStrides(context.input(0).shape(), shape.size()),
                          BroadcastStrides(context.input(1).shape(), shape.size())};
  const std::span<TenonString> output = context.Output<TenonString>(0);
  const auto part = [&](size_t side, int64_t i) {
    return View(context.Input<TenonString>(side)[OffsetOf(i, shape, strides[side])]);
  };
  int64_t bytes = 0;
  for (int64_t i = 0; i < std::ssize(output); ++i) {
    output[i].length = part(0, i).size() + part(1, i).size();
    bytes += static_cast<int64_t>(output[i].length);
  }
  char* next = context.Scratch<char>(bytes);
  for (int64_t i = 0; i < std::ssize(output); ++i) {
    output[i].data = next;
    for (const size_t side : {0, 1}) next = std::ranges::copy(part(side, i), next).out;
  }
}

// Splits `text` at most `most_cuts` times. Without a delimiter, runs of white space separate the
// pieces, and white space at both ends is dropped.
std::vector<TenonString> Pieces(std::string_view text, std::string_view delimiter,
                                int64_t most_cuts) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  if (delimiter.empty()) text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  std::vector<TenonString> pieces;
  while (true) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    }
    if (delimiter.empty() && text.empty()) return pieces;
    const size_t cut = std::ssize(pieces) == most_cuts ? std::string_view::npos
                       : delimiter.empty()             ? text.find_first_of(kSpaces)
                                                       : text.find(delimiter);
    pieces.push_back(Element(text.substr(0, cut)));
    if (cut == std::string_view::npos) return pieces;
    text.remove_prefix(cut + delimiter.size());
  }
}

void StringSplit(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  std::vector<std::vector<TenonString>> rows;
  int64_t width = 0;
  for (const TenonString text : context.Input<TenonString>(0)) {
    rows.push_back(
        Pieces(View(text), attributes.String("delimiter", ""), attributes.Int("maxsplit", -1)));
    width = std::max(width, std::ssize(rows.back()));
  }
  Dims shape = context.input(0).shape();
  shape.push_back(width);
  context.ShapeOutput(0, kString, shape);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::ranges::copy(rows[i], context.Output<TenonString>(0).data() + i * width);
    context.Output<int64_t>(1)[i] = std::ssize(rows[i]);
  }
}

// Converts text to upper or lower case by Unicode's default mappings, whatever the language.
std::string InCase(std::string_view text, bool is_upper) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kUnicode == nullptr) Fail(TENON_UNSUPPORTED, "the system has no locale C.UTF-8");
  try {
    std::u32string letters = std::filesystem::path(text).u32string();
    for (char32_t& letter : letters) {
      letter = is_upper ? towupper_l(letter, kUnicode) : towlower_l(letter, kUnicode);
    }
    return std::filesystem::path(letters).string();
  } catch (const std::filesystem::filesystem_error&) {
    Fail(TENON_INVALID_ARGUMENT, "a string is not valid UTF-8");
  }
}

}  // namespace

Kernel MakeStringConcat(PrepareContext& /*context*/) { return {StringConcat}; }

Kernel MakeStringSplit(PrepareContext& /*context*/) { return {StringSplit}; }

Kernel MakeStringNormalizer(PrepareContext& context) {
  const size_t action =
      context.attributes().Choose("case_change_action", {"NONE", "LOWER", "UPPER"});
  const bool is_exact = context.attributes().Flag("is_case_sensitive");
  const auto key = [=](TenonString word) {
    return is_exact ? std::string(View(word)) : InCase(View(word), /*is_upper=*/false);
  };
  std::unordered_set<std::string> stopwords;
  for (const TenonString word : context.attributes().Strings("stopwords")) {
    stopwords.insert(key(word));
  }
  return {[=](KernelContext& run) {
    std::vector<TenonString> kept;
    for (const TenonString word : run.Input<TenonString>(0)) {
      if (!stopwords.empty() && stopwords.contains(key(word))) continue;
      kept.push_back(action == 0 ? word : InScratch(run, InCase(View(word), action == 2)));
    }
    Dims shape = run.input(0).shape();
    shape.back() = std::max<int64_t>(std::ssize(kept), 1);
    run.ShapeOutput(0, kString, shape);
    std::ranges::copy(kept, run.Output<TenonString>(0).begin());
  }};
}

}  // namespace tenon::cpu
