#include "core/platform/replace_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "tenon/types.hpp"

namespace tenon::core {

void ReplaceFile(const std::string& path, std::initializer_list<std::string_view> parts) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  bool written = file >= 0;
  for (std::string_view part : parts) {
    while (written && !part.empty()) {
      const ssize_t count = write(file, part.data(), part.size());
      written = count > 0;
      if (written) part.remove_prefix(count);
    }
  }
  if (file >= 0 && close(file) == 0 && written && rename(temporary.c_str(), path.c_str()) == 0) {
    return;
  }
  const int error = errno;
  if (file >= 0) unlink(temporary.c_str());
  Fail(TENON_FILE_ERROR, path, ": cannot write the file: ", std::generic_category().message(error));
}

}  // namespace tenon::core
