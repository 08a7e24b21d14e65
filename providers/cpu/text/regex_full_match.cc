// RegexFullMatch. It has a file of its own so that a reduced build with only the other string
// operators does not need PCRE2.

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
