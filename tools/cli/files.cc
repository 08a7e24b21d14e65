#include "tools/cli/files.h"

#include <unistd.h>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "tenon/types.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailOn(const fs::path& path, std::string_view action, int error) {
  Fail(TENON_FILE_ERROR, path.native(), ": cannot ", action,
       " the file: ", std::generic_category().message(error));
}

fs::path Temporary(const fs::path& path) { return Text(path.native(), ".", getpid(), ".part"); }

}  // namespace

std::string ReadFile(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) FailOn(path, "read", error.value());
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents))) {
    FailOn(path, "read", errno);
  }
  return contents;
}

void RequireOtherFile(const std::filesystem::path& output, const std::filesystem::path& model) {
  std::error_code absent;
  Require(!std::filesystem::equivalent(model, output, absent), model.native(),
          ": the output would overwrite this model");
}

void CreateFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    Fail(TENON_FILE_ERROR, folder.native(), ": cannot create the folder: ", error.message());
  }
}

void WriteFiles(const std::vector<std::pair<fs::path, std::string>>& files) {
  try {
    for (const auto& [path, contents] : files) {
      if (fs::is_directory(path)) FailOn(path, "write", EISDIR);
      std::ofstream stream(Temporary(path), std::ios::binary);
      stream << contents;
      stream.close();
      if (!stream) FailOn(path, "write", errno);
    }
    for (const auto& [path, contents] : files) fs::rename(Temporary(path), path);
  } catch (const std::exception&) {
    std::error_code absent;
    for (const auto& [path, contents] : files) fs::remove(Temporary(path), absent);
    throw;
  }
}

}  // namespace tenon::cli
