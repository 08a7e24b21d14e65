// The entry point of `tenon`, which parses the command line and calls a subcommand. The exit status
// is 0 for success, 1 for a refused model or input or a failed check, and 2 for a usage error.

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>
#include <sstream>

#include "tools/cli/commands.h"
#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/outputs.h"

namespace tenon::cli {
namespace {

using Strings = std::vector<std::string>;

// Parses the argument of --shape, such as NAME=1x3x224x224.
std::pair<std::string, Dims> ParseShape(const std::string& text) {
  const auto wrong = [&] {
    return CLI::ValidationError("--shape", Text("expected NAME=1x3x224x224, not \"", text, "\""));
  };
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos || text.ends_with('x')) throw wrong();
  Dims shape;
  std::istringstream sizes(text.substr(equals + 1));
  for (std::string size; std::getline(sizes, size, 'x');) {
    int64_t dim = 0;
    const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), dim);
    if (error != std::errc() || *end != '\0' || dim < 0 || shape.size() == TENON_MAX_RANK) {
      throw wrong();
    }
    shape.push_back(dim);
  }
  return {text.substr(0, equals), shape};
}

Runtime LoggingRuntime() {
  return Runtime::Create(
      {.size = sizeof(TenonRuntimeOptions),
       .log = [](void*, const char* message) { std::cerr << Text(message, "\n"); }});
}

// Declares the subcommands and their options to CLI11. Each With... method adds options that
// several subcommands share, and returns its argument so that the calls can be nested.
class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", Text("tenon ", TenonVersion()));
    app_.require_subcommand(1);

    CLI::App& run = WithInputs(WithModel(Add("run", "Run a model once", Run)));
    run.add_option("-o,--output", arguments_.output, "Write output_0.npy and so on here")
        ->type_name("DIR");
    run.add_option("--timeout", arguments_.timeout, "Give up a run that takes longer")
        ->check(CLI::NonNegativeNumber.description(""))
        ->type_name("SECONDS");

    WithModel(WithProviders(AddTo(app_, "compile", "Save a model as a plan", CompilePlan)))
        .add_option("-o,--output", arguments_.output, "The plan's file, such as model.tenon")
        ->type_name("FILE")
        ->required();

    CLI::App& bench =
        WithInputs(WithModel(Add("bench", "Time a model, making up missing inputs", Bench)));
    bench.add_option("--seconds", arguments_.seconds, "How long to run")
        ->check(CLI::Range(0.0, 1e6))
        ->capture_default_str();
    bench.add_option("--runs", arguments_.runs, "Run this many times instead")
        ->check(CLI::PositiveNumber);
    bench.add_option("--profile", arguments_.trace, "Write a trace for Perfetto")
        ->type_name("FILE");

    CLI::App& inspect = WithInputs(
        WithModel(Add("inspect", "Show a model's inputs, outputs and placement", Inspect)));
    CLI::Option* html = inspect
                            .add_option("--html", arguments_.output,
                                        "Run it too, and write one page with a picture")
                            ->type_name("FILE")
                            ->excludes("--json");
    inspect.get_option("--input")->needs(html);

    AddCompare(WithTolerance(WithInputs(
        WithModel(Add("compare", "Name the first node whose output differs", CompareProviders)))));

    AddVerify(
        WithSession(Add("verify", "Check a provider, or run cases in ONNX's layout", Verify)));

    Add("providers", "List providers with their devices, options and kernels", Providers);

    AddReduce(*app_.add_subcommand("reduce", "Build a Tenon with only what some models need"));
  }

  int Main(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    return command_(arguments_);
  }

 private:
  using Handler = int (*)(const Arguments&);

  void AddCompare(CLI::App& compare) {
    compare.add_flag("--isolate", arguments_.isolates,
                     "Give each node the trusted side's inputs, and name those that differ most");
    compare.final_callback([this] {
      const size_t count = arguments_.session.providers.size();
      if (count > 2 || (count < 2 && !arguments_.session.optimize)) {
        throw CLI::ValidationError("--provider",
                                   "give two, or else compare one with and without the optimizer");
      }
      command_ = CompareProviders;
    });
  }

  void AddVerify(CLI::App& verify) {
    CLI::Option* folders =
        verify.add_option("DIR", arguments_.cases,
                          "Folders to search for cases; without any, cases are generated for -p");
    WithTolerance(verify);
    verify.add_flag("--fixed-shapes", arguments_.fixes_shapes,
                    "Fix every size before loading, for a provider that needs static shapes");
    KitArguments& kit = arguments_.kit;
    verify.add_option("--cases", kit.count, "How many to generate for an operator's first type")
        ->check(CLI::Range(1, 10'000))
        ->capture_default_str()
        ->excludes(folders);
    verify
        .add_option("--elements", kit.most_elements, "The most in a generated case's first operand")
        ->check(CLI::Range(1, 1'000'000))
        ->capture_default_str()
        ->excludes(folders);
    verify.add_option("--seed", kit.seed, "Generate other cases")->excludes(folders);
    verify.add_option("--only", kit.patterns, "Only the generated cases whose names match")
        ->type_name("PATTERN")
        ->allow_extra_args(false)
        ->excludes(folders);
    verify.add_option("-o,--output", kit.folder, "Save failing cases here")
        ->type_name("DIR")
        ->capture_default_str()
        ->excludes(folders);
    verify.add_flag("--save-all", kit.saves_all, "Save the other cases too")->excludes(folders);
    verify.final_callback([this] {
      if (arguments_.cases.empty() && arguments_.session.providers.empty()) {
        throw CLI::RequiredError("DIR or --provider");
      }
      command_ = Verify;
    });
  }

  void AddReduce(CLI::App& reduce) {
    reduce.require_subcommand(1);
    ReduceArguments& chosen = arguments_.reduce;

    CLI::App& config =
        WithProviders(AddTo(reduce, "config", "List what models need", ReduceConfig));
    WithNewerOpsets(config);
    config
        .add_option("MODEL", chosen.sources,
                    "Models or saved plans, or folders to search for .onnx files")
        ->required();
    config
        .add_option("-o,--output", arguments_.output, "Write the config here, not to the terminal")
        ->type_name("FILE");

    AddTo(reduce, "fetch", "Download the compiler and libraries for `build`", ReduceFetch)
        .add_option("--toolchain", chosen.toolchain, "Also download what this target needs")
        ->check(CLI::IsMember({"aarch64", "musl", "windows", "wasm"}));

    CLI::App& build = WithShapes(
        WithInputs(AddTo(reduce, "build", "Build what configs or plans need", ReduceBuild)));
    WithNewerOpsets(build);
    CLI::App& contents = *build.add_option_group("What to keep")->require_option(1);
    contents.add_option("CONFIG", chosen.sources, "Config files or saved plans, which are united");
    contents.add_flag("--everything", "Keep every operator and type");
    build.add_option("-o,--output", arguments_.output, "Put bin/, lib/ and include/ here")
        ->type_name("DIR")
        ->required();
    build.add_option("-p,--provider", chosen.providers, "Build only these providers, and cpu")
        ->type_name("NAME[:static|:loadable]")
        ->allow_extra_args(false);
    build.add_option("--math", chosen.math, "Keep the code of cpu's option math=int16")
        ->check(CLI::IsMember({"int16"}));
    build.add_flag("--onnxruntime", chosen.has_drop_in,
                   "Also build lib/onnxruntime/libonnxruntime.so");
    build.add_option("--isa", chosen.isas, "Keep only these instruction sets")
        ->check(CLI::IsMember({"baseline", "avx2", "avx512"}))
        ->delimiter(',')
        ->allow_extra_args(false);
    build
        .add_option("--toolchain", chosen.toolchain,
                    "Cross-build for aarch64, musl, windows or wasm, or with a CMake toolchain")
        ->type_name("FILE");
    build
        .add_option("--check", chosen.checks, "Compare this model's outputs with the full build's")
        ->type_name("MODEL")
        ->check(CLI::ExistingFile.description(""))
        ->allow_extra_args(false);
  }

  CLI::App& AddTo(CLI::App& parent, const char* name, const char* help, Handler command) {
    return *parent.add_subcommand(name, help)->callback([this, command] { command_ = command; });
  }

  CLI::App& Add(const char* name, const char* help, Handler command) {
    CLI::App& app = AddTo(app_, name, help, command);
    app.add_flag("--json", arguments_.json, "Print JSON");
    return WithProviders(app);
  }

  CLI::App& WithProviders(CLI::App& app) {
    const auto choose = [this](const Strings& texts) {
      try {
        for (const std::string& text : texts) {
          arguments_.session.providers.push_back(ProviderChoice::Parse(text));
        }
      } catch (const Error& error) {
        throw CLI::ValidationError("--provider", error.what());
      }
    };
    app.add_option_function<Strings>("-p,--provider", choose,
                                     "A provider's name or path; repeat in order of priority")
        ->type_name("NAME[:KEY=VALUE,...]")
        ->allow_extra_args(false);
    return app;
  }

  CLI::App& WithSession(CLI::App& app) {
    SessionOptions& options = arguments_.session;
    app.add_option("--threads", options.threads, "0 for one on each processor")
        ->check(CLI::Range(0, 1024));
    app.add_option("--memory-limit", options.memory_limit, "The most for tensors, as in 500MB")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->type_name("SIZE");
    app.add_option_function<std::string>(
           "--cache", [&](const std::string& folder) { options.cache_folder = folder; },
           "Keep compiled subgraphs here; \"\" for nowhere")
        ->type_name("DIR");
    app.add_flag_callback(
        "-v,--verbose", [&] { options.runtime = LoggingRuntime(); }, "Print what providers log");
    app.add_flag_callback(
        "--no-fallback", [&] { options.fallback = false; },
        "Fail if the chosen providers leave nodes over");
    app.add_flag_callback(
        "--no-optimize", [&] { options.optimize = false; }, "Run the nodes as the model has them");
    app.add_option("--disable-rewrite", options.disabled_rewrites,
                   "Leave out one of the optimizer's rewrites, such as FuseAttention")
        ->type_name("NAME")
        ->allow_extra_args(false);
    return WithNewerOpsets(app);
  }

  CLI::App& WithNewerOpsets(CLI::App& app) {
    app.add_flag("--allow-newer-opsets", arguments_.session.allow_newer_opsets,
                 "Run an opset that Tenon does not know as the newest that it does");
    return app;
  }

  CLI::App& WithTolerance(CLI::App& app) {
    Tolerance& tolerance = arguments_.tolerance;
    app.add_option("--rtol", tolerance.relative, "Relative tolerance [1e-3]")
        ->check(CLI::NonNegativeNumber);
    app.add_option("--atol", tolerance.absolute,
                   "Absolute tolerance [1e-4 of the largest expected magnitude]")
        ->check(CLI::NonNegativeNumber);
    app.add_option("--steps", tolerance.steps,
                   "Tolerance of 8- and 16-bit integers [0; 1 for generated quantization]")
        ->check(CLI::NonNegativeNumber);
    return app;
  }

  CLI::App& WithModel(CLI::App& app) {
    app.add_option("MODEL", arguments_.model, "An .onnx file, or a saved plan")->required();
    app.add_flag("--lend-model", arguments_.session.lend_model,
                 "Read the weights in place, so the file must stay unchanged");
    app.add_flag("--trust-plan", arguments_.session.trust_plan,
                 "Open a saved plan in spite of --memory-limit");
    app.preparse_callback([this](size_t) { arguments_.session.warn = PrintWarning; });
    return WithSession(WithShapes(app));
  }

  CLI::App& WithShapes(CLI::App& app) {
    const auto fix = [this](const Strings& texts) {
      for (const std::string& text : texts) {
        const auto [name, shape] = ParseShape(text);
        arguments_.session.shapes[name] = shape;
      }
    };
    app.add_option_function<Strings>("--shape", fix, "Fix an input's dimensions")
        ->type_name("NAME=1x3x224x224")
        ->allow_extra_args(false);
    return app;
  }

  CLI::App& WithInputs(CLI::App& app) {
    const auto check = [](const std::string& text) {
      const bool is_valid = text.find('=') != std::string::npos || text.ends_with(".npz");
      return is_valid ? "" : Text("expected NAME=FILE or FILE.npz, not \"", text, "\"");
    };
    app.add_option("-i,--input", arguments_.inputs,
                   "An input from a .npy or TensorProto file, or all that an .npz file has")
        ->type_name("NAME=FILE|FILE.npz")
        ->check(check)
        ->allow_extra_args(false);
    return app;
  }

  CLI::App app_{"Runs ONNX models.", "tenon"};
  Arguments arguments_;
  Handler command_ = nullptr;
};

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  try {
    const int status = tenon::cli::Parser().Main(argc, argv);
    tenon::cli::FlushStandardOutput();
    return status;
  } catch (const std::exception& error) {
    std::cerr << "tenon: " << error.what() << '\n';
    return 1;
  }
}
