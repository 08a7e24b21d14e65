#include "tools/cli/formats/npz.h"

#include <miniz.h>

#include <algorithm>
#include <map>
#include <memory>

#include "tools/cli/formats/npy.h"

namespace tenon::cli {
namespace {

void RequireSuccess(mz_bool succeeded, mz_zip_archive& archive) {
  if (succeeded != 0) return;
  Fail(TENON_INVALID_ARGUMENT, "the .npz file is truncated, damaged or of an unsupported kind: ",
       mz_zip_get_error_string(mz_zip_get_last_error(&archive)));
}

std::string Extract(mz_zip_archive& archive, const mz_zip_archive_file_stat& member) {
  // Deflate compresses by a factor of 1032 at most. Checking the declared size against that keeps a
  // small, damaged file from causing a huge allocation.
  constexpr uint64_t kMostCompression = 1032;
  Require(member.m_uncomp_size / kMostCompression <= archive.m_archive_size,
          "the .npz file is too short for ", member.m_uncomp_size, " bytes");
  std::string contents(member.m_uncomp_size, '\0');
  RequireSuccess(mz_zip_reader_extract_to_mem(&archive, member.m_file_index, contents.data(),
                                              contents.size(), /*flags=*/0),
                 archive);
  return contents;
}

std::vector<Input> ParseNpz(std::string_view bytes) {
  constexpr std::string_view kSuffix = ".npy";
  Require(bytes.starts_with(kZipMagic), "this is not an .npz file: it does not start like one");
  mz_zip_archive archive = {};
  RequireSuccess(mz_zip_reader_init_mem(&archive, bytes.data(), bytes.size(), /*flags=*/0),
                 archive);
  const std::unique_ptr<mz_zip_archive, mz_bool (*)(mz_zip_archive*)> end(&archive,
                                                                          mz_zip_reader_end);
  std::vector<Input> arrays;
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&archive); ++index) {
    mz_zip_archive_file_stat member = {};
    RequireSuccess(mz_zip_reader_file_stat(&archive, index, &member), archive);
    std::string_view name = member.m_filename;
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    try {
      const std::string contents = Extract(archive, member);
      Require(contents.starts_with(kNpyMagic), "this is not a .npy file");
      arrays.push_back({std::string(name), ParseNpy(contents)});
    } catch (const Error& error) {
      Fail(error.code(), member.m_filename, ": ", error.what());
    }
  }
  return arrays;
}

// numpy.savez names its positional arrays arr_0, arr_1 and so on. This renames them after the
// model's inputs that have no default, in order, unless the model has an input of that very name.
void NameByPosition(std::vector<Input>& arrays, const std::vector<Port>& ports) {
  std::map<std::string, std::string> names;
  for (const Port& port : ports) {
    if (!port.has_default) names.emplace(Text("arr_", names.size()), port.name);
  }
  for (const Port& port : ports) names.erase(port.name);
  for (Input& array : arrays) {
    const auto found = names.find(array.name);
    if (found != names.end()) array.name = found->second;
  }
}

}  // namespace

std::vector<Input> InputsFromNpz(std::string_view bytes, const Session& session,
                                 const std::string& name) {
  std::vector<Input> arrays = ParseNpz(bytes);
  NameByPosition(arrays, session.inputs());
  if (name.empty()) return arrays;
  const auto found =
      arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, name, &Input::name);
  Require(found != arrays.end(), "none of its ", arrays.size(), " arrays is named \"", name, "\"");
  return {{name, found->value}};
}

}  // namespace tenon::cli
