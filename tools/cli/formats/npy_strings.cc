#include "tools/cli/formats/npy_strings.h"

#include <algorithm>
#include <cstring>
#include <cwchar>
#include <locale>
#include <optional>
#include <vector>

namespace tenon::cli {
namespace {

using Converter = std::codecvt<char32_t, char8_t, std::mbstate_t>;

const Converter& Unicode() { return std::use_facet<Converter>(std::locale::classic()); }

std::string ToUtf8(std::string_view utf32) {
  std::u32string letters(utf32.size() / sizeof(char32_t), U'\0');
  std::memcpy(letters.data(), utf32.data(), utf32.size());
  std::u8string text(utf32.size(), u8'\0');
  std::mbstate_t state = {};
  const char32_t* read = nullptr;
  char8_t* written = nullptr;
  const auto result = Unicode().out(state, letters.data(), letters.data() + letters.size(), read,
                                    text.data(), text.data() + text.size(), written);
  Require(result == Converter::ok, "a string in the .npy file is not Unicode");
  return {text.data(), written};
}

// Nothing if the text is not UTF-8.
std::optional<std::string> ToUtf32(std::string_view utf8) {
  const std::u8string text(utf8.begin(), utf8.end());
  std::u32string letters(text.size(), U'\0');
  std::mbstate_t state = {};
  const char8_t* read = nullptr;
  char32_t* written = nullptr;
  const auto result = Unicode().in(state, text.data(), text.data() + text.size(), read,
                                   letters.data(), letters.data() + letters.size(), written);
  if (result != Converter::ok) return std::nullopt;
  return std::string(reinterpret_cast<char*>(letters.data()), reinterpret_cast<char*>(written));
}

}  // namespace

Value FromPaddedStrings(std::string_view data, Value&& blank, size_t size, bool is_utf32) {
  const Value views = std::move(blank);
  const std::span<TenonString> elements = views.As<TenonString>();
  std::vector<std::string> texts(elements.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string_view padded = data.substr(i * size, size);
    texts[i] = is_utf32 ? ToUtf8(padded) : std::string(padded);
    elements[i] = {texts[i].data(), texts[i].find_last_not_of('\0') + 1};
  }
  return views.Download();  // The copy owns its text.
}

PaddedStrings ToPaddedStrings(const Value& strings) {
  const std::span<const TenonString> elements = strings.As<const TenonString>();
  std::vector<std::string> texts;
  for (const TenonString element : elements) {
    std::optional<std::string> text = ToUtf32(View(element));
    if (!text) break;
    texts.push_back(*std::move(text));
  }
  const bool is_utf32 = texts.size() == elements.size();
  if (!is_utf32) {
    texts.clear();
    for (const TenonString element : elements) texts.emplace_back(View(element));
  }
  const size_t letter = is_utf32 ? sizeof(char32_t) : 1;
  size_t size = letter;
  for (const std::string& text : texts) size = std::max(size, text.size());
  PaddedStrings padded = {Text(is_utf32 ? "<U" : "|S", size / letter)};
  padded.data.reserve(texts.size() * size);
  for (const std::string& text : texts) padded.data.append(text).append(size - text.size(), '\0');
  return padded;
}

}  // namespace tenon::cli
