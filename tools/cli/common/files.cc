#include "tools/cli/common/files.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "tenon/paths.hpp"
#include "tenon/types.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailOn(const fs::path& path, std::string_view action, int error) {
  Fail(TENON_FILE_ERROR, Utf8(path), ": cannot ", action,
       " the file: ", std::generic_category().message(error));
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

// `mode` is r, w or a. C++'s streams would add several kilobytes to every tenon-run.
OpenFile OpenBinary(const fs::path& path, char mode) {
  const fs::path::value_type letters[] = {static_cast<fs::path::value_type>(mode), 'b', '\0'};
#ifdef _WIN32
  return OpenFile(_wfopen(path.c_str(), letters));
#else
  return OpenFile(std::fopen(path.c_str(), letters));
#endif
}

bool WriteBytes(const OpenFile& file, std::string_view bytes) {
  return std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size();
}

// Returns whether the path is a pipe, a device or the file that standard output goes to. These must
// be written in place, since a reader that has one open would not see a renamed replacement.
bool IsStream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || fs::equivalent(path, "/proc/self/fd/1", absent);
}

// Returns the final target of a chain of symbolic links. Unlike with fs::canonical, the target need
// not exist yet.
fs::path FollowLinks(const fs::path& path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  fs::path target = path;
  for (int links = 0; fs::is_symlink(target); ++links) {
    if (links == kMostLinks) FailOn(path, "write", ELOOP);
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

// Defers the signals that would end the process for as long as the object exists, which leaves time
// to remove temporary files. If a signal has arrived, the destructor raises it again.
class DeferredSignals {
 public:
  // Installs a handler that only records the signal. Blocking signals with a mask would not work,
  // since a mask covers one thread and a signal may be delivered to any.
  DeferredSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) {
      before_[i] = std::signal(kSignals[i], [](int signal) { arrived_ = signal; });
      if (before_[i] != SIG_DFL) std::signal(kSignals[i], before_[i]);
    }
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], before_[i]);
    if (has_arrived()) std::raise(arrived_);
  }

  bool has_arrived() const { return arrived_ != 0; }

 private:
#ifdef _WIN32
  static constexpr std::array kSignals = {SIGBREAK, SIGINT, SIGTERM};
#else
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
#endif

  static inline std::atomic<int> arrived_ = 0;
  std::array<void (*)(int), kSignals.size()> before_ = {};
};

struct Replacement {
  fs::path path;  // As the user gave it.
  std::string_view contents;
  fs::path target;
  fs::path temporary;  // In the target's folder, since a rename cannot cross file systems.
};

void WriteTemporary(const Replacement& file, const DeferredSignals& signals) {
  constexpr size_t kBytesBetweenChecks = size_t{16} << 20;
  OpenFile stream = OpenBinary(file.temporary, 'w');
  if (!stream) FailOn(file.path, "write", errno);
  if (std::error_code ignored; fs::exists(file.target)) {
    fs::permissions(file.temporary, fs::status(file.target).permissions(), ignored);
  }
  bool is_written = true;
  for (size_t done = 0; is_written && done < file.contents.size() && !signals.has_arrived();
       done += kBytesBetweenChecks) {
    is_written = WriteBytes(stream, file.contents.substr(done, kBytesBetweenChecks));
  }
  is_written = is_written && std::fclose(stream.release()) == 0;
  if (signals.has_arrived()) FailOn(file.path, "write", EINTR);
  if (!is_written) FailOn(file.path, "write", errno);
}

}  // namespace

std::string ReadFile(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) FailOn(path, "read", error.default_error_condition().value());
  if (size > SIZE_MAX / 2) FailOn(path, "read", EFBIG);
  std::string contents = ReadStartOfFile(path, size);
  if (contents.size() != size) FailOn(path, "read", errno);
  return contents;
}

std::string ReadStartOfFile(const fs::path& path, size_t most_bytes) {
  std::string start(most_bytes, '\0');
  const OpenFile file = OpenBinary(path, 'r');
  start.resize(file ? std::fread(start.data(), 1, start.size(), file.get()) : 0);
  return start;
}

void RequireOtherFile(const std::filesystem::path& output, const std::filesystem::path& model) {
  std::error_code absent;
  Require(!std::filesystem::equivalent(model, output, absent), Utf8(model),
          ": the output would overwrite this model");
}

void CreateFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    Fail(TENON_FILE_ERROR, Utf8(folder), ": cannot create the folder: ", error.message());
  }
}

void WriteFiles(const std::vector<std::pair<fs::path, std::string>>& files,
                const std::vector<fs::path>& obsolete) {
  std::vector<Replacement> replacements;
  for (const auto& [path, contents] : files) {
    if (std::error_code absent; fs::is_directory(path, absent)) FailOn(path, "write", EISDIR);
    if (IsStream(path)) continue;
    const fs::path target = FollowLinks(path);
    const fs::path temporary =
        PathOf(Text(Utf8(target), ".", getpid(), ".", replacements.size(), ".part"));
    replacements.push_back({path, contents, target, temporary});
  }
  // Writing to a stream may block for ever, so streams are written before signals are deferred.
  for (const auto& [path, contents] : files) {
    if (!IsStream(path)) continue;
    OpenFile stream = OpenBinary(path, 'a');
    if (!stream || !WriteBytes(stream, contents) || std::fclose(stream.release()) != 0) {
      FailOn(path, "write", errno);
    }
  }
  const DeferredSignals signals;
  try {
    for (const Replacement& file : replacements) WriteTemporary(file, signals);
    for (const Replacement& file : replacements) fs::rename(file.temporary, file.target);
    for (const fs::path& path : obsolete) fs::remove(path);
  } catch (const std::exception&) {
    std::error_code absent;
    for (const Replacement& file : replacements) fs::remove(file.temporary, absent);
    throw;
  }
}

void FlushStandardOutput() {
  // std::cout writes through stdout. The cause of an earlier failure is no longer known.
  const int error = std::fflush(stdout) != 0 ? errno : 0;
  if (std::ferror(stdout) == 0) return;
  Fail(TENON_FILE_ERROR, "cannot write to standard output",
       error != 0 ? ": " + std::generic_category().message(error) : "");
}

}  // namespace tenon::cli
