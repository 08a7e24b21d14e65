#include "providers/cpu/text/letter_case.h"

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#endif

#include <clocale>
#include <cwctype>
#include <stdexcept>

#include "tenon/paths.hpp"
#include "tenon/types.hpp"

namespace tenon::cpu {
namespace {

// Paths are the standard library's one way between UTF-8 and the other encodings.
#ifdef _WIN32

std::string MapLetters(const std::filesystem::path& text, bool is_upper) {
  std::wstring letters = text.native();
  const auto count = static_cast<int>(letters.size());
  LCMapStringEx(LOCALE_NAME_INVARIANT, is_upper ? LCMAP_UPPERCASE : LCMAP_LOWERCASE, letters.data(),
                count, letters.data(), count, nullptr, nullptr, 0);
  return Utf8(letters);
}

#else

std::string MapLetters(const std::filesystem::path& text, bool is_upper) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kUnicode == nullptr) Fail(TENON_UNSUPPORTED, "the system has no locale C.UTF-8");
  std::u32string letters = text.u32string();
  for (char32_t& letter : letters) {
    const auto code = static_cast<wint_t>(letter);
    letter = is_upper ? towupper_l(code, kUnicode) : towlower_l(code, kUnicode);
  }
  return Utf8(letters);
}

#endif

}  // namespace

std::string InUnicodeCase(std::string_view text, bool is_upper) {
  try {
    return MapLetters(PathOf(text), is_upper);
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error&) {
    Fail(TENON_INVALID_ARGUMENT, "a string is not valid UTF-8");
  }
}

}  // namespace tenon::cpu
