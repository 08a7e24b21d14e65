// `tenon reduce build`: makes a reduced build by running CMake on the sources that are installed in
// share/tenon. With --check, it then compares a model's outputs in the reduced and the full build.
// `tenon reduce fetch` downloads the tools for that.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "core/base/platform/process.h"
#include "core/base/platform/shared_library.h"
#include "op_reduction/analyze_plan.h"
#include "op_reduction/read_config.h"
#include "tools/cli/commands.h"
#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/common/outputs.h"
#include "tools/cli/common/subprocess.h"
#include "tools/cli/formats/npy.h"
#include "tools/cli/formats/npz.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

std::string CmakeList(const Strings& items) {
  std::string list;
  for (const std::string& item : items) list += Text(list.empty() ? "" : ";", item);
  return list;
}

// Returns the lines of a file, or none if the file does not exist.
Strings Lines(const fs::path& path) {
  Strings lines;
  std::istringstream text(fs::exists(path) ? ReadFile(path) : "");
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

fs::path FindSources() {
  fs::path sources = core::ProgramPath().parent_path().parent_path() / "share/tenon";
  if (!fs::exists(sources / "CMakeLists.txt")) {
    Fail(TENON_FILE_ERROR, "Tenon's sources are missing from ", sources.native());
  }
  return sources;
}

// A command of the script that fetches the tools, and that knows where they are.
Command ToolsCommand(std::string verb, std::string argument) {
  return {"bash", FindSources() / "op_reduction/toolchains/tools.sh", std::move(verb),
          std::move(argument)};
}

Command Cmake(const Strings& arguments) {
  Command command = ToolsCommand("cmake", fs::exists(TENON_CMAKE) ? TENON_CMAKE : "cmake");
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

fs::path FindToolchain(const fs::path& name, const fs::path& sources) {
  if (name.empty()) return name;
  if (fs::is_regular_file(name)) return fs::absolute(name);
  const fs::path shipped = sources / "op_reduction/toolchains" / Text(name.native(), ".cmake");
  if (!fs::exists(shipped)) {
    Fail(TENON_FILE_ERROR, name.native(), ": there is no such toolchain file, here or in ",
         (sources / "op_reduction/toolchains").native());
  }
  return fs::absolute(shipped);
}

// The configs and the saved plans that a build is made from. Without any, it keeps everything.
struct Needs {
  explicit Needs(const std::vector<fs::path>& sources) {
    for (const fs::path& source : sources) {
      if (reduction::IsPlanFile(source)) {
        reduction::AddPlan(source, operators_of_plans, plans);
      } else {
        configs.push_back(source);
      }
    }
  }

  bool has_only_plans() const { return configs.empty() && !plans.providers.empty(); }

  std::vector<fs::path> configs;
  reduction::Config operators_of_plans;
  reduction::PlanNeeds plans;
};

// A build of plans alone has only what they were made for. Other providers are the user's own.
ReduceArguments WithDefaults(ReduceArguments arguments, const Needs& needs,
                             const fs::path& sources) {
  if (needs.plans.has_int16_math || arguments.sources.empty()) arguments.math = "int16";
  if (!needs.has_only_plans()) return arguments;
  if (arguments.isas.empty()) {
    arguments.isas.assign(needs.plans.isas.begin(), needs.plans.isas.end());
  }
  if (!arguments.providers.empty()) return arguments;
  for (const std::string& name : needs.plans.providers) {
    if (fs::exists(sources / "providers" / name / "kernels.def")) {
      arguments.providers.push_back(name);
    }
  }
  return arguments;
}

// Translates --provider, --math and --isa into CMake's -D options.
Strings CmakeOptions(const ReduceArguments& arguments) {
  Strings all;
  Strings linked = {"cpu"};
  for (const std::string& choice : arguments.providers) {
    const std::string name = choice.substr(0, choice.find(':'));
    const std::string how = choice.substr(name.size());
    Require(how.empty() || how == ":static" || how == ":loadable",
            "a provider is NAME, NAME:static or NAME:loadable, not \"", choice, "\"");
    all.push_back(name);
    if (!how.empty()) std::erase(linked, name);
    if (how == ":static") linked.push_back(name);
  }
  // A provider's libraries can be far larger than the build, so they are copied only on request.
  Strings options = {"-DTENON_STATIC_PROVIDERS=" + CmakeList(linked),
                     Text("-DTENON_BUNDLE_LIBRARIES=", all.empty() ? "OFF" : "ON"),
                     Text("-DTENON_INT16_MATH=", arguments.math.empty() ? "OFF" : "ON"),
                     Text("-DTENON_BUILD_DROP_IN=", arguments.has_drop_in ? "ON" : "OFF")};
  if (!all.empty()) options.push_back("-DTENON_PROVIDERS=" + CmakeList(all));
  if (!arguments.isas.empty()) options.push_back("-DTENON_ISAS=" + CmakeList(arguments.isas));
  return options;
}

// Runs a model both in this process and with `runner`, a command that starts the reduced tenon-run,
// and throws if the outputs differ. Inputs that `arguments` does not give are made up.
void CheckAgainstFullBuild(const fs::path& model, Command runner, const fs::path& scratch,
                           const Arguments& arguments) {
  const Session session(model, arguments.session);
  InputFiles given(session, arguments.inputs, {.archive = InputsFromNpz});
  MakeUpInputs(session, given.inputs());
  const std::vector<Value> expected = given.Run();

  CreateFolder(scratch);
  runner.insert(runner.end(), {fs::absolute(model), "-o", scratch});
  if (arguments.session.allow_newer_opsets) runner.emplace_back("--allow-newer-opsets");
  for (const Input& input : given.inputs()) {
    const fs::path file = scratch / Text("input_", runner.size(), ".npy");
    WriteFiles({{file, FormatNpy(input.value)}});
    runner.insert(runner.end(), {"-i", Text(input.name, "=", file.native())});
  }
  if (!Execute(runner, scratch / "log")) {
    Fail(TENON_UNSUPPORTED, "the reduced build cannot run the model:\n", ReadFile(scratch / "log"));
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    Compare(Text(model.native(), ": in the reduced build, the output \"", session.outputs()[i].name,
                 "\""),
            ReadTensor(OutputFile(scratch, i)), expected[i], arguments.tolerance);
  }
  fs::remove_all(scratch);
  std::cout << model.native() << ": the outputs match the full build's\n";
}

class Builder {
 public:
  explicit Builder(const Arguments& arguments)
      : arguments_(arguments),
        needs_(arguments.reduce.sources),
        sources_(FindSources()),
        prefix_(fs::weakly_canonical(fs::absolute(arguments.output))),
        build_(prefix_ / ".tenon-build") {
    Require(prefix_.native().find_first_of(";#\\\"$\n") == std::string::npos, prefix_.native(),
            ": CMake cannot build in a path with any of ; # \\ \" $");
    std::error_code absent;
    Require(!fs::equivalent(prefix_ / "share/tenon", sources_, absent), prefix_.native(),
            ": this would overwrite the full Tenon there");
  }

  void Configure() const {
    for (const std::string& note : reduction::ReadConfigs(needs_.configs).notes) {
      std::cout << note << '\n';
    }
    const fs::path toolchain = FindToolchain(arguments_.reduce.toolchain, sources_);
    Command command = Cmake(
        {"-S", sources_, "-B", build_, "-DCMAKE_BUILD_TYPE=Release", "-DTENON_STANDALONE=ON"});
    if (!toolchain.empty()) command.push_back("-DCMAKE_TOOLCHAIN_FILE=" + toolchain.native());
    // -U clears the choices that an earlier build left in CMake's cache, and -C loads the full
    // build's choices instead. The -D options that are appended below override those.
    command.insert(command.end(),
                   {"-UTENON_PROVIDERS", "-UTENON_ISAS", "-C", sources_ / "built_with.cmake"});
    // CMake cannot reuse a build folder after its path, its sources or its tools have changed. The
    // stamp file records all three, and the folder is removed if they differ.
    const std::string origin = CmakeList(command) + ReadFile(sources_ / "built_with.cmake");
    const fs::path stamp = build_ / "origin.txt";
    std::ranges::copy(CmakeOptions(WithDefaults(arguments_.reduce, needs_, sources_)),
                      std::back_inserter(command));
    command.push_back(Text("-DTENON_ONLY_PLANS=", needs_.has_only_plans() ? "ON" : "OFF"));
    command.push_back(Text("-DTENON_OPENS_PLANS=", needs_.plans.providers.empty() ? "OFF" : "ON"));
    if (!fs::exists(stamp) || ReadFile(stamp) != origin) fs::remove_all(build_);
    CreateFolder(build_);
    command.push_back("-DTENON_OPS_CONFIG=" + CmakeList(CopyConfigs()));
    std::cout << "Configuring in " << build_.native() << '\n';
    RunQuietly(command, "configuring",
               ". If that is a missing tool or library, `tenon reduce fetch` downloads it");
    WriteFiles({{stamp, origin}});
  }

  void Compile() const {
    Command command = Cmake({"--build", build_});
    if (std::getenv("CMAKE_BUILD_PARALLEL_LEVEL") == nullptr) {
      command.insert(command.end(), {"--parallel", Text(core::UsableProcessors())});
    }
    if (!Execute(command)) Fail(TENON_INTERNAL_ERROR, "compiling failed; the cause is above");
  }

  // CMake copies and strips files in place, which could leave a half-written file in the prefix. So
  // this installs into a staging folder and renames each file from there. It also removes the files
  // that an earlier build installed and this one does not.
  void Install() const {
    const fs::path staged = build_ / "staged";
    fs::remove_all(staged);
    RunQuietly(Cmake({"--install", build_, "--prefix", staged, "--strip"}), "installing");
    Strings stale = Lines(build_ / "installed.txt");
    std::string installed;
    for (const fs::path file : Lines(build_ / "install_manifest.txt")) {
      if (!fs::exists(fs::symlink_status(file))) continue;  // Two providers may bundle one library.
      const fs::path name = file.lexically_relative(staged);
      CreateFolder((prefix_ / name).parent_path());
      fs::rename(file, prefix_ / name);
      std::erase(stale, name.native());
      installed += name.native() + '\n';
    }
    WriteFiles({{build_ / "installed.txt", installed}});
    for (const std::string& name : stale) fs::remove(prefix_ / name);
    for (const std::string& line : Lines(prefix_ / "size-report.txt")) std::cout << '\n' << line;
    std::cout << "\n\nBuilt " << runner().native() << '\n';
  }

  void Check(const fs::path& model) const {
    Command command = Lines(build_ / "emulator.txt");
    command.push_back(runner());
    CheckAgainstFullBuild(model, command, build_ / "check", arguments_);
  }

 private:
  fs::path runner() const { return prefix_ / ReadFile(build_ / "runner.txt"); }

  // Copies the configs into the build folder under simple names, since a CMake list cannot hold
  // every path. Returns the paths of the copies.
  Strings CopyConfigs() const {
    Strings copies;
    const auto add = [&](const std::string& text) {
      copies.push_back(build_ / Text("ops_", copies.size(), ".config"));
      WriteFiles({{copies.back(), text}});
    };
    for (const fs::path& config : needs_.configs) add(ReadFile(config));
    if (!needs_.plans.providers.empty()) add(needs_.operators_of_plans.Format());
    return copies;
  }

  // Runs a command, and prints its output only if it fails.
  void RunQuietly(const Command& command, std::string_view step,
                  std::string_view advice = "") const {
    const fs::path log = build_ / Text(step, ".log");
    if (Execute(command, log)) return;
    std::cerr << ReadFile(log);
    Fail(TENON_FILE_ERROR, step, " failed; the cause is above", advice);
  }

  const Arguments& arguments_;
  Needs needs_;
  fs::path sources_;
  fs::path prefix_;
  fs::path build_;
};

}  // namespace

int ReduceFetch(const Arguments& arguments) {
  for (const std::string& name : Strings{"native", arguments.reduce.toolchain}) {
    if (!name.empty() && !Execute(ToolsCommand("fetch", name))) {
      Fail(TENON_FILE_ERROR, "fetching failed; the cause is above");
    }
  }
  return 0;
}

int ReduceBuild(const Arguments& arguments) {
  const Builder builder(arguments);
  builder.Configure();
  builder.Compile();
  builder.Install();
  for (const fs::path& model : arguments.reduce.checks) builder.Check(model);
  return 0;
}

}  // namespace tenon::cli
