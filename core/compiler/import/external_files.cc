#include "core/compiler/import/external_files.h"

#include <algorithm>
#include <new>

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

// With every link followed.
fs::path Real(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error == std::errc::not_enough_memory) throw std::bad_alloc();
  if (error) Fail(TENON_FILE_ERROR, "cannot read the file: ", error.message());
  return real;
}

// Secrets lie in such places as .ssh and .env, perhaps beside a model that was downloaded.
void RequireNotHidden(const fs::path& relative) {
  for (const fs::path& name : relative) {
    if (name != "." && Utf8(name).starts_with('.')) {
      Fail(TENON_INVALID_MODEL, "\"", Utf8(name), "\" is hidden, so a model may not read it");
    }
  }
}

}  // namespace

ExternalFiles::Contents ExternalFiles::Open(const std::string& location) {
  const auto plain = [](std::string_view name) {
    return name.substr(name.starts_with("./") ? 2 : 0);
  };
  for (const TenonFile& given : source_.files) {
    if (plain(given.name) == plain(location)) {
      return {{static_cast<const std::byte*>(given.bytes), given.length}};
    }
  }
  const std::shared_ptr<const MappedFile>& file = Map(location);
  return {file->bytes(), file};
}

const std::shared_ptr<const MappedFile>& ExternalFiles::Map(const std::string& location) {
  std::shared_ptr<const MappedFile>& file = files_[location];
  if (file) return file;
  const fs::path relative = PathOf(location);
  if (location.empty() || location.find('\0') != std::string::npos || relative.has_root_path() ||
      std::find(relative.begin(), relative.end(), "..") != relative.end()) {
    Fail(TENON_INVALID_MODEL, "the location must be a path inside the model's folder");
  }
  RequireNotHidden(relative);
  if (!source_.data_folder) {
    Fail(TENON_INVALID_ARGUMENT,
         "the model was given as bytes with no folder for its external data");
  }
  const fs::path folder = Real("." / *source_.data_folder);
  const fs::path target = Real(folder / relative);
  // In Hugging Face's cache, the model and its data are links into one folder of blobs.
  if (!source_.path.empty() && target.parent_path() == Real(source_.path).parent_path()) {
    RequireNotHidden(target.filename());
  } else if (target.native().starts_with((folder / "").native())) {
    RequireNotHidden(target.lexically_relative(folder));
  } else {
    Fail(TENON_INVALID_MODEL, "a symbolic link leads out of the model's folder, to ", Utf8(target));
  }
  file = std::make_shared<const MappedFile>(Utf8(target));
  if (source_.opened_files != nullptr) source_.opened_files->push_back(file);
  return file;
}

}  // namespace tenon::core
