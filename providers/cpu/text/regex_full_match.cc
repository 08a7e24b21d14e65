// RegexFullMatch. It has a file of its own so that a reduced build with only the other string
// operators does not need PCRE2.

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/text/regex.h"

namespace tenon::cpu {

Kernel MakeRegexFullMatch(PrepareContext& context) {
  const Regex regex(context.attributes().String("pattern", ""));
  return {[regex](KernelContext& run) {
    bool* output = run.Output<bool>(0).data();
    const std::span<const TenonString> texts = run.Input<TenonString>(0);
    ParallelItems(run, std::ssize(texts), 64, [&](int64_t i) {
      output[i] = RegexSearch(regex, View(texts[i])).MatchesWhole();
    });
  }};
}

}  // namespace tenon::cpu
