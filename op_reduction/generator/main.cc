// tenon-trim [--only-plans] SOURCES OUTPUT CONFIG...
//
// Writes the trimmed copy of every table under SOURCES to the same place under OUTPUT, and
// OUTPUT/omissions.def. CMake builds and runs this while it configures a reduced build. A build
// that runs only saved plans keeps just what its configs list, since it folds and rewrites nothing.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>

#include "op_reduction/generator/tables.h"
#include "op_reduction/implied.h"
#include "op_reduction/read_config.h"

namespace tenon::reduction {
namespace {

namespace fs = std::filesystem;

// Leaves a file that is right untouched, so that nothing is compiled again for it.
void Update(const fs::path& path, const std::string& lines) {
  const std::string text = "// Generated from the config of this reduced build.\n" + lines;
  std::ifstream old(path);
  if (std::string(std::istreambuf_iterator(old), {}) == text) return;
  fs::create_directories(path.parent_path());
  const std::string part = path.native() + ".part";
  Require((std::ofstream(part) << text << std::flush).good(), "cannot write ", path.native());
  fs::rename(part, path);
}

void Generate(const fs::path& sources, const fs::path& output, std::span<const fs::path> configs,
              bool has_compiler) {
  auto [config, global_types, notes] = ReadConfigs(configs);
  for (const std::string& note : notes) std::cout << note << '\n';
  std::set<std::string_view> rewrites;
  if (has_compiler) {
    AddParts(config);
    AddWiderTypes(config);
    AddAlwaysKept(config);
    rewrites = AddRewriteResults(config);
  }
  for (const char* folder : {"core", "contrib_ops", "providers"}) {
    for (const fs::path& path : fs::recursive_directory_iterator(sources / folder)) {
      if (path.extension() != ".def") continue;
      std::ifstream table(path);
      Update(output / path.lexically_relative(sources), TrimTable(table, config, rewrites));
    }
  }
  Update(output / "narrowed_types.def", ListNarrowedTypes(config));
  Update(output / "omissions.def", ListOmissions(config, global_types));
}

}  // namespace
}  // namespace tenon::reduction

int main(int argc, char** argv) {
  try {
    const bool only_plans = argc > 1 && std::string_view(argv[1]) == "--only-plans";
    const std::vector<std::filesystem::path> paths(argv + (only_plans ? 2 : 1), argv + argc);
    tenon::Require(paths.size() >= 3, "usage: tenon-trim [--only-plans] SOURCES OUTPUT CONFIG...");
    tenon::reduction::Generate(paths[0], paths[1], std::span(paths).subspan(2), !only_plans);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
