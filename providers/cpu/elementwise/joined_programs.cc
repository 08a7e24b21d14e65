#include "providers/cpu/elementwise/joined_programs.h"

#include <algorithm>
#include <vector>

#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

Kernel KernelOf(PrepareContext& node) {
  const auto is_own = [&](const KernelDef& kernel) {
    return node.op() == kernel.op && node.domain() == kernel.domain;
  };
  const auto kernel = std::ranges::find_if(KernelTable(), is_own);
  return kernel != KernelTable().end() ? kernel->prepare(node) : Kernel();
}

}  // namespace

Program JoinPrograms(const Context& context, size_t count) {
  Program chain;
  Program::Source previous = {};
  for (size_t i = 0; i < count; ++i) {
    PrepareContext node(context, context.body(i));
    const Kernel kernel = KernelOf(node);
    const auto* program = kernel.run.target<Program>();
    if (program == nullptr) Fail(TENON_UNSUPPORTED, node.op(), " does not work on strips here");
    // A value that is no input of the chain is the previous node's result.
    std::vector<Program::Source> sources(node.input_count(), previous);
    for (size_t own = 0; own < sources.size(); ++own) {
      for (size_t outer = 0; outer < context.input_count(); ++outer) {
        if (context.input(outer).get() == node.input(own).get()) {
          sources[own] = Program::Input(outer);
        }
      }
    }
    previous = chain.Append(*program, sources);
  }
  return chain;
}

void CheckChain(const Context& context, size_t count) {
  const Shape shape = context.body(count - 1).output(0).shape();
  Require(!std::ranges::all_of(shape, IsKnown) || ElementCount(shape) > CachesOf(context).level1,
          "the values fit the cache");
  const auto may_equal = [](int64_t size, int64_t whole) { return size != 1 || whole == 1; };
  Require(std::ranges::equal(context.body(0).output(0).shape(), shape, may_equal),
          "a small value would be computed many times");
  JoinPrograms(context, count);
}

}  // namespace tenon::cpu
