// RegexFullMatch, on PCRE2, whose syntax includes that of RE2.

#define PCRE2_CODE_UNIT_WIDTH 8  // NOLINT(readability-identifier-naming)
#include <pcre2.h>

#include <memory>

#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

PCRE2_SPTR Units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

[[noreturn]] void Refuse(std::string_view what, int error) {
  PCRE2_UCHAR message[128];
  pcre2_get_error_message(error, message, std::size(message));
  Fail(TENON_INVALID_ARGUMENT, what, ": ", reinterpret_cast<const char*>(message));
}

}  // namespace

Kernel MakeRegexFullMatch(PrepareContext& context) {
  const std::string_view pattern = context.attributes().String("pattern", "");
  int error = 0;
  size_t offset = 0;
  const std::shared_ptr<pcre2_code> code(
      pcre2_compile(Units(pattern), pattern.size(),
                    PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY, &error,
                    &offset, nullptr),
      pcre2_code_free);
  if (!code) Refuse(Text("the pattern is invalid at byte ", offset), error);
  return {[code](KernelContext& run) {
    const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    if (!match) throw std::bad_alloc();
    bool* output = run.Output<bool>(0).data();
    for (const TenonString text : run.Input<TenonString>(0)) {
      const int result =
          pcre2_match(code.get(), Units(View(text)), text.length, 0, 0, match.get(), nullptr);
      if (result < PCRE2_ERROR_NOMATCH) Refuse("a string cannot be matched", result);
      *output++ = result >= 0;
    }
  }};
}

}  // namespace tenon::cpu
