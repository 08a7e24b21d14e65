// StringConcat, StringSplit and StringNormalizer. Text is UTF-8.

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/text/ascii.h"
#include "providers/cpu/text/letter_case.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

TenonString Element(std::string_view text) { return {text.data(), text.size()}; }

// Returns an input with an element for each one of the output.
const TenonString* BroadcastStrings(const KernelContext& context, size_t index) {
  const TensorView input = context.input(index);
  const TensorView output = context.output(0);
  if (input.count() == output.count()) return input.As<const TenonString>().data();
  auto* expanded = context.Scratch<TenonString>(output.count());
  CopyStrided(context, output.shape(), Strided::Of(expanded, Strides(output.shape())),
              Strided::Broadcast(input, output.rank()));
  return expanded;
}

void StringConcat(const KernelContext& context) {
  const std::array sides = {BroadcastStrings(context, 0), BroadcastStrings(context, 1)};
  const std::span<TenonString> output = context.Output<TenonString>(0);
  int64_t bytes = 0;
  for (int64_t i = 0; i < std::ssize(output); ++i) {
    output[i].length = sides[0][i].length + sides[1][i].length;
    bytes += static_cast<int64_t>(output[i].length);
  }
  char* next = context.Scratch<char>(bytes);
  for (int64_t i = 0; i < std::ssize(output); ++i) {
    output[i].data = next;
    for (const TenonString* side : sides) next = std::ranges::copy(View(side[i]), next).out;
  }
}

// Appends the pieces of `text`, which is cut at most `most_cuts` times. Without a delimiter, runs
// of white space separate the pieces, and white space at both ends is dropped.
void AddPieces(std::string_view text, std::string_view delimiter, int64_t most_cuts,
               std::vector<TenonString>& pieces) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (delimiter.empty() && !text.empty() && is_space(text.back())) text.remove_suffix(1);
  for (int64_t cuts = 0;; ++cuts) {
    if (delimiter.empty()) {
      text.remove_prefix(std::ranges::find_if_not(text, is_space) - text.begin());
      if (text.empty()) return;
    }
    const size_t cut = cuts == most_cuts   ? text.size()
                       : delimiter.empty() ? std::ranges::find_if(text, is_space) - text.begin()
                                           : text.find(delimiter);
    pieces.push_back(Element(text.substr(0, cut)));
    if (cut >= text.size()) return;
    text.remove_prefix(cut + delimiter.size());
  }
}

void StringSplit(const KernelContext& context) {
  const std::string_view delimiter = context.attributes().String("delimiter", "");
  const int64_t most_cuts = context.attributes().Int("maxsplit", -1);
  const std::span<const TenonString> texts = context.Input<TenonString>(0);
  const std::span<int64_t> counts = context.Output<int64_t>(1);
  std::vector<TenonString> pieces;
  int64_t width = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    const int64_t earlier = std::ssize(pieces);
    AddPieces(View(texts[i]), delimiter, most_cuts, pieces);
    counts[i] = std::ssize(pieces) - earlier;
    width = std::max(width, counts[i]);
  }
  Dims shape = context.input(0).shape();
  shape.push_back(width);
  context.ShapeOutput(0, kString, shape);
  TenonString* output = context.Output<TenonString>(0).data();
  const TenonString* next = pieces.data();
  for (size_t i = 0; i < texts.size(); next += counts[i++]) {
    std::copy_n(next, counts[i], output + i * width);
  }
}

// Appends text in upper or lower case, by Unicode's default mappings and whatever the language.
void AddInCase(std::string_view text, bool is_upper, std::string& result) {
  if (IsAscii(text)) {
    const char first = is_upper ? 'a' : 'A';
    for (const char c : text) {
      result += c >= first && c < first + 26 ? static_cast<char>(c ^ ('a' ^ 'A')) : c;
    }
    return;
  }
  result += InUnicodeCase(text, is_upper);
}

}  // namespace

Kernel MakeStringConcat(PrepareContext& /*context*/) { return {StringConcat}; }

Kernel MakeStringSplit(PrepareContext& /*context*/) { return {StringSplit}; }

Kernel MakeStringNormalizer(PrepareContext& context) {
  const size_t action =
      context.attributes().Choose("case_change_action", {"NONE", "LOWER", "UPPER"});
  const bool is_exact = context.attributes().Flag("is_case_sensitive");
  const auto key = [=](TenonString word, std::string& room) {
    if (is_exact) return View(word);
    room.clear();
    AddInCase(View(word), /*is_upper=*/false, room);
    return std::string_view(room);
  };
  const std::span<const TenonString> given = context.attributes().Strings("stopwords");
  std::vector<std::string> rooms(given.size());
  std::vector<TenonString> keys;
  keys.reserve(given.size());
  for (size_t i = 0; i < given.size(); ++i) keys.push_back(Element(key(given[i], rooms[i])));
  return {[=, stopwords = Vocabulary(keys), drops = !keys.empty()](KernelContext& run) {
    std::vector<TenonString> kept;
    kept.reserve(run.input(0).count());
    std::string room;
    std::string changed;
    for (TenonString word : run.Input<TenonString>(0)) {
      if (drops && stopwords.Find(key(word, room)) != Vocabulary::kAbsent) continue;
      if (action != 0) {
        const size_t start = changed.size();
        AddInCase(View(word), /*is_upper=*/action == 2, changed);
        word.length = changed.size() - start;
      }
      kept.push_back(word);
    }
    if (action != 0) {
      char* next = run.Scratch<char>(std::ssize(changed));
      std::ranges::copy(changed, next);
      for (TenonString& word : kept) word.data = std::exchange(next, next + word.length);
    }
    Dims shape = run.input(0).shape();
    shape.back() = std::max<int64_t>(std::ssize(kept), 1);
    run.ShapeOutput(0, kString, shape);
    std::ranges::copy(kept, run.Output<TenonString>(0).begin());
  }};
}

}  // namespace tenon::cpu
