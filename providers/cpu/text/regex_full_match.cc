// RegexFullMatch. It stands apart from the other kernels on strings because it needs PCRE2.

#include "providers/cpu/kernels.h"
#include "providers/cpu/text/regex.h"

namespace tenon::cpu {

Kernel MakeRegexFullMatch(PrepareContext& context) {
  const Regex regex(context.attributes().String("pattern", ""));
  return {[regex](KernelContext& run) {
    bool* output = run.Output<bool>(0).data();
    for (const TenonString text : run.Input<TenonString>(0)) {
      *output++ = RegexSearch(regex, View(text)).MatchesWhole();
    }
  }};
}

}  // namespace tenon::cpu
