// Any bytes are refused with an Error, or are a tensor that is written and read back unchanged.

#include "tools/cli/formats/npy.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace tenon::cli;  // NOLINT(google-build-using-namespace)
  tenon::Value value;
  try {
    value = ParseNpy({data, size});
  } catch (const tenon::Error&) {
    return 0;
  }
  const std::string written = FormatNpy(value);
  if (FormatNpy(ParseNpy(written)) != written) std::abort();
  return 0;
}
