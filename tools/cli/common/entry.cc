#include "tools/cli/common/entry.h"

#ifdef _WIN32

#include <string>
#include <vector>

#include "tenon/paths.hpp"

int wmain(int argc, wchar_t** wide) {  // NOLINT(readability-identifier-naming)
  std::vector<std::string> words(argc);
  std::vector<char*> argv(argc + 1);
  for (int i = 0; i < argc; ++i) argv[i] = (words[i] = tenon::Utf8(wide[i])).data();
  return tenon::cli::Main(argc, argv.data());
}

#else

int main(int argc, char** argv) { return tenon::cli::Main(argc, argv); }

#endif
