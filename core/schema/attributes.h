// An operator's record lists its attributes in one string, with spaces between them:
//
//   pads             an attribute without a default
//   group=1          an integer with its default
//   alpha=0.2        a float with its default, which has a point or an exponent
//   mode='nearest'   a string with its default
//   axis=1 axis=-1@13   a default that changes at opset 13
//
// This file turns such a string into the tensors that providers see as TenonNode.defaults. That
// happens at compile time, so the defaults cost nothing to load, and a mistake fails the build.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "tenon/provider.h"

namespace tenon::core {

// The defaults of one record. Those that start at a later opset come first.
struct Defaults {
  // Leaves out the defaults that start after `opset`. Of two with one name, the first then holds.
  constexpr TenonTensors At(int opset) const {
    size_t first = 0;
    while (first < count && first_opsets[first] > opset) ++first;
    return {tensors + first, count - first};
  }

  const TenonTensor* const* tensors = nullptr;
  const uint8_t* first_opsets = nullptr;
  size_t count = 0;
};

namespace attribute_syntax {

// A string literal as a template argument.
template <size_t kSize>
struct Literal {
  // NOLINTNEXTLINE(google-explicit-constructor)
  consteval Literal(const char (&text)[kSize]) { std::ranges::copy(text, letters); }

  char letters[kSize];
};

// One default, with places in the string instead of pointers.
struct Entry {
  size_t name_at;
  TenonElementType type;
  int64_t integer;
  float real;
  size_t text_at;
  size_t text_length;
  uint8_t first_opset;
};

// Reads a decimal number such as -1, 0.25 or 1e-5.
consteval double ReadNumber(std::string_view text) {
  if (text.starts_with('-')) return -ReadNumber(text.substr(1));
  const size_t e = std::min(text.find('e'), text.size());
  int exponent = e < text.size() ? static_cast<int>(ReadNumber(text.substr(e + 1))) : 0;
  double digits = 0;
  for (size_t i = 0; i < e; ++i) {
    if (text[i] == '.') {
      exponent -= static_cast<int>(e - i - 1);
    } else {
      if (text[i] < '0' || text[i] > '9') throw "a default is no number";
      digits = 10 * digits + (text[i] - '0');
    }
  }
  double power = 1;
  for (int i = 0; i < std::max(exponent, -exponent); ++i) power *= 10;
  return exponent < 0 ? digits / power : digits * power;
}

template <size_t kCount>
consteval std::array<Entry, kCount> ReadEntries(std::string_view list) {
  std::array<Entry, kCount> entries{};
  size_t equals = 0;
  for (Entry& entry : entries) {
    equals = list.find('=', equals + 1);
    std::string_view value = list.substr(equals + 1);
    value = value.substr(0, value.find(' '));
    if (const size_t at = value.find('@'); at != std::string_view::npos) {
      entry.first_opset = static_cast<uint8_t>(ReadNumber(value.substr(at + 1)));
      value = value.substr(0, at);
    }
    entry.name_at = list.rfind(' ', equals) + 1;
    if (value.starts_with('\'')) {
      entry.type = TENON_STRING;
      entry.text_at = equals + 2;
      entry.text_length = value.size() - 2;
    } else if (value.find_first_of(".e") != std::string_view::npos) {
      entry.type = TENON_FLOAT32;
      entry.real = static_cast<float>(ReadNumber(value));
    } else {
      entry.type = TENON_INT64;
      entry.integer = static_cast<int64_t>(ReadNumber(value));
    }
  }
  std::ranges::sort(entries, std::ranges::greater(), &Entry::first_opset);
  return entries;
}

union Scalar {
  int64_t integer;
  float real;
  TenonString text;
};

// The static data behind the Defaults of one string. Records with the same string share it.
template <Literal kList>
struct Table {
  static constexpr size_t kCount = std::ranges::count(kList.letters, '=');
  static constexpr auto kEntries = ReadEntries<kCount>(kList.letters);

  // The string with a zero in place of each '=', which makes the names C strings.
  static constexpr Literal kText = [] {
    Literal text = kList;
    std::ranges::replace(text.letters, '=', '\0');
    return text;
  }();

  template <class Make>
  static consteval auto ForEach(Make make) {
    std::array<decltype(make(0)), kCount> results{};
    for (size_t i = 0; i < kCount; ++i) results[i] = make(i);
    return results;
  }

  static constexpr auto kScalars = ForEach([](size_t i) -> Scalar {
    const Entry& entry = kEntries[i];
    if (entry.type == TENON_INT64) return {.integer = entry.integer};
    if (entry.type == TENON_FLOAT32) return {.real = entry.real};
    return {.text = {kText.letters + entry.text_at, entry.text_length}};
  });
  static constexpr auto kTensors = ForEach([](size_t i) -> TenonTensor {
    return {.size = sizeof(TenonTensor),
            .name = kText.letters + kEntries[i].name_at,
            .type = kEntries[i].type,
            .data = const_cast<Scalar*>(&kScalars[i])};
  });
  static constexpr auto kPointers = ForEach([](size_t i) { return &kTensors[i]; });
  static constexpr auto kFirstOpsets = ForEach([](size_t i) { return kEntries[i].first_opset; });
};

}  // namespace attribute_syntax

template <attribute_syntax::Literal kList>
consteval Defaults DefaultsOf() {
  if constexpr (std::ranges::count(kList.letters, '=') == 0) {
    return {};
  } else {
    using Table = attribute_syntax::Table<kList>;
    return {Table::kPointers.data(), Table::kFirstOpsets.data(), Table::kCount};
  }
}

}  // namespace tenon::core
