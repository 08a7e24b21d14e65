#include "tools/cli/formats/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <cwchar>
#include <locale>
#include <optional>
#include <utility>
#include <vector>

#include "tenon/geometry.hpp"
#include "tools/cli/common/elements.h"

namespace tenon::cli {
namespace {

constexpr std::pair<std::string_view, ElementType> kTypes[] = {
    {"f2", kFloat16}, {"f4", kFloat32}, {"f8", kFloat64},   {"i1", kInt8},        {"i2", kInt16},
    {"i4", kInt32},   {"i8", kInt64},   {"u1", kUint8},     {"u2", kUint16},      {"u4", kUint32},
    {"u8", kUint64},  {"b1", kBool},    {"c8", kComplex64}, {"c16", kComplex128},
};

std::string_view SkipAny(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is the text of a Python dict. Returns the rest of it from the start of a key's value.
std::string_view Field(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  Require(position != std::string_view::npos, "the .npy header has no ", key);
  return SkipAny(header.substr(position + key.size()), "'\": ");
}

Dims ParseShape(std::string_view text) {
  Require(text.starts_with('('), "the .npy header has a malformed shape");
  Dims shape;
  for (text = SkipAny(text, "( "); !text.starts_with(')');) {
    int64_t dim = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), dim);
    Require(error == std::errc() && dim >= 0, "the .npy header has a malformed shape");
    shape.push_back(dim);
    text = SkipAny(text.substr(end - text.data()), "L, ");
  }
  return shape;
}

void CopyFromFortranOrder(std::string_view source, Shape shape, size_t size, char* target) {
  const Dims strides = Strides(shape);
  for (int64_t i = 0; i < ElementCount(shape); ++i) {
    int64_t position = 0;
    int64_t rest = i;
    for (size_t axis = 0; axis < shape.size(); rest /= shape[axis++]) {
      position += rest % shape[axis] * strides[axis];
    }
    std::memcpy(target + position * size, &source[i * size], size);
  }
}

struct Header {
  std::string_view code;  // NumPy's code for the element type, such as "<f4".
  Dims shape;
  bool is_fortran_order;
};

// Parses the header and removes it from `bytes`, which then holds only the elements.
Header TakeHeader(std::string_view& bytes) {
  const auto take = [&](size_t count) {
    Require(count <= bytes.size(), "the .npy file is truncated");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  const char version = take(kNpyMagic.size() + 2)[kNpyMagic.size()];
  Require(version >= 1 && version <= 3, "version ", version,
          " of the .npy format is not supported");
  uint32_t header_size = 0;
  std::ranges::copy(take(version == 1 ? 2 : 4), reinterpret_cast<char*>(&header_size));
  const std::string_view header = take(header_size);
  const std::string_view code = Field(header, "descr");
  return {code.substr(0, code.find_first_of("'\"")), ParseShape(Field(header, "shape")),
          Field(header, "fortran_order").starts_with("True")};
}

std::string FormatHeader(std::string_view code, Shape shape) {
  std::string header = Text("{'descr': '", code, "', 'fortran_order': False, 'shape': (");
  for (const int64_t dim : shape) header += Text(dim, ", ");
  header += ")}";
  // Ten fixed bytes, the header and a line break precede the data. Spaces pad them to a multiple of
  // 64 bytes.
  header.append(63 - (10 + header.size()) % 64, ' ');
  header += '\n';
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return bytes + header;
}

struct Element {
  ElementType type;
  size_t size;
  size_t word;  // The size of the units that a byte swap reverses, such as half a complex number.
};

Element ParseElement(std::string_view code) {
  const std::string_view name = SkipAny(code, "<>|=");
  for (const auto& [known, type] : kTypes) {
    const size_t size = Bits(type) / 8;
    if (name == known) return {type, size, name.starts_with('c') ? size / 2 : size};
  }
  if (name.starts_with('U') || name.starts_with('S')) {
    const size_t letter = name.starts_with('U') ? sizeof(char32_t) : 1;
    uint32_t letters = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + 1, end, letters).ptr == end && letters > 0) {
      return {kString, letters * letter, letter};
    }
  }
  Fail(TENON_INVALID_ARGUMENT, "NumPy's type \"", code, "\" is not supported",
       name == "O" ? ", since it is stored as a pickle; save strings with astype(str)" : "");
}

// Copies the elements, and converts them to row-major order and to the machine's byte order.
void CopyElements(std::string_view source, const Header& header, const Element& element,
                  std::span<char> target) {
  if (header.is_fortran_order) {
    CopyFromFortranOrder(source, header.shape, element.size, target.data());
  } else {
    std::ranges::copy(source, target.begin());
  }
  for (size_t i = 0; header.code.starts_with('>') && i < target.size(); i += element.word) {
    std::ranges::reverse(target.subspan(i, element.word));
  }
}

// NumPy gives all strings of an array one width, and pads them with zeros. Its type "S" holds bytes
// and its type "U" holds UTF-32, whereas ONNX's strings are UTF-8. The rest of this namespace
// converts between the two.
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

// Returns nullopt if the text is not valid UTF-8.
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

// Returns a string tensor with the shape of `blank`. `data` holds its padded elements, each of
// `size` bytes in the machine's byte order.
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

struct PaddedStrings {
  std::string code;  // NumPy's code for the element type, such as "<U5".
  std::string data;
};

// Encodes the strings as UTF-32, or leaves them all as bytes if any is not valid UTF-8.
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

}  // namespace

Value ParseNpy(std::string_view bytes) {
  const Header header = TakeHeader(bytes);
  const Element element = ParseElement(header.code);
  auto expected = static_cast<double>(element.size);
  for (const int64_t dim : header.shape) expected *= static_cast<double>(dim);
  Require(expected == static_cast<double>(bytes.size()),
          "the .npy file is truncated or damaged: ", bytes.size(), " bytes are not ", element.type,
          " ", header.shape);

  Value value = Value::Allocate(element.type, header.shape);
  if (element.type == kString) {
    std::string padded(bytes.size(), '\0');
    CopyElements(bytes, header, element, padded);
    return FromPaddedStrings(padded, std::move(value), element.size, /*is_utf32=*/element.word > 1);
  }
  const std::span data(static_cast<char*>(value.view().data()), bytes.size());
  CopyElements(bytes, header, element, data);
  if (element.type == kBool) std::ranges::replace_if(data, [](char byte) { return byte != 0; }, 1);
  return value;
}

std::string FormatNpy(const Value& value) {
  if (value.kind() == TENON_KIND_TENSOR && value.type() == kString) {
    const auto [code, data] = ToPaddedStrings(value);
    return FormatHeader(code, value.shape()) + data;
  }
  const auto* known =
      std::ranges::find(kTypes, value.type(), [](const auto& entry) { return entry.second; });
  if (known == std::end(kTypes) || value.kind() != TENON_KIND_TENSOR) {
    Fail(TENON_UNSUPPORTED, "a .npy file cannot hold ", Description(value));
  }
  std::string bytes =
      FormatHeader(Text(Bits(value.type()) == 8 ? "|" : "<", known->first), value.shape());
  bytes.append(static_cast<const char*>(value.view().data()), value.view().bytes());
  return bytes;
}

bool HasOwnNpyHeader(std::string_view start) {
  try {
    std::string_view rest = start;
    const Header header = TakeHeader(rest);
    return start.starts_with(FormatHeader(header.code, header.shape));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tenon::cli
