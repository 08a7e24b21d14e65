// Any text is refused with an Error, or is a config that can be completed as the generator does,
// and that names the same operators once it has been written and read again.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <ranges>

#include "op_reduction/implied.h"
#include "op_reduction/read_config.h"

namespace tenon::reduction {
namespace {

Config Read(std::string_view text) {
  static const int kFile = memfd_create("config", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, text.data(), text.size(), 0) < 0) std::abort();
  const std::filesystem::path path = Text("/proc/self/fd/", kFile);
  return ReadConfigs({&path, 1}).config;
}

void Check(std::string_view text) {
  Config config;
  try {
    config = Read(text);
  } catch (const Error&) {
    return;
  }
  const Config again = Read(config.Format());
  for (const Key& key : config.operators() | std::views::keys) {
    if (!again.operators().contains(key)) std::abort();
  }
  AddParts(config);
  AddWiderTypes(config);
  AddRewriteResults(config);
  AddAlwaysKept(config);
}

}  // namespace
}  // namespace tenon::reduction

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tenon::reduction::Check({data, size});
  return 0;
}
