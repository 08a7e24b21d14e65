// Parses the command line. The exit status is 0 for success, 1 for a refused model or input or a
// failed check, and 2 for a wrong call.

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "tools/cli/commands.h"

namespace tenon::cli {
namespace {

using Strings = std::vector<std::string>;

// NAME[:KEY=VALUE,...]
ProviderChoice ParseProvider(const std::string& text) {
  const size_t colon = text.rfind(':', text.find('='));
  ProviderChoice choice = {text.substr(0, colon)};
  if (colon == std::string::npos) return choice;
  std::istringstream options(text.substr(colon + 1));
  for (std::string option; std::getline(options, option, ',');) {
    const size_t equals = option.find('=');
    if (equals == std::string::npos) {
      throw CLI::ValidationError("--provider", Text("expected KEY=VALUE, not \"", option, "\""));
    }
    choice.options[option.substr(0, equals)] = option.substr(equals + 1);
  }
  return choice;
}

// NAME=1x3x224x224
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

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", Text("tenon ", TenonVersion()));
    app_.require_subcommand(1);

    CLI::App& run = WithInputs(WithModel(Add("run", "Run a model once", Run)));
    run.add_option("-o,--output", arguments_.output_folder, "Write output_0.npy and so on here")
        ->type_name("DIR");

    CLI::App& bench =
        WithInputs(WithModel(Add("bench", "Time a model, making up missing inputs", Bench)));
    bench.add_option("--seconds", arguments_.seconds, "How long to run")
        ->check(CLI::Range(0.0, 1e6))
        ->capture_default_str();
    bench.add_option("--runs", arguments_.runs, "Run this many times instead")
        ->check(CLI::PositiveNumber);
    bench.add_option("--profile", arguments_.trace, "Write a trace for Perfetto")
        ->type_name("FILE");

    WithModel(Add("inspect", "Show a model's inputs, outputs and placement", Inspect));

    CLI::App& verify = WithSession(Add("verify", "Run cases in ONNX's test layout", Verify));
    verify.add_option("DIR", arguments_.cases, "Folders to search for cases")->required();
    verify.add_option("--rtol", arguments_.rtol, "Relative tolerance")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();
    verify
        .add_option("--atol", arguments_.atol,
                    "Absolute tolerance [1e-4 of the largest expected magnitude]")
        ->check(CLI::NonNegativeNumber);

    Add("providers", "List providers with their devices, options and kernels", Providers);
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
  using Command = int (*)(const Arguments&);

  CLI::App& Add(const char* name, const char* help, Command command) {
    CLI::App& app = *app_.add_subcommand(name, help);
    app.callback([this, command] { command_ = command; });
    app.add_flag("--json", arguments_.json, "Print JSON");
    const auto choose = [this](const Strings& texts) {
      for (const std::string& text : texts) {
        arguments_.session.providers.push_back(ParseProvider(text));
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
    app.add_flag_callback(
        "--no-fallback", [&] { options.fallback = false; },
        "Fail if the chosen providers leave nodes over");
    app.add_flag_callback(
        "--no-optimize", [&] { options.optimize = false; }, "Run the nodes as the model has them");
    return app;
  }

  CLI::App& WithModel(CLI::App& app) {
    app.add_option("MODEL", arguments_.model, "An .onnx file")->required();
    const auto fix = [this](const Strings& texts) {
      for (const std::string& text : texts) {
        const auto [name, shape] = ParseShape(text);
        arguments_.session.shapes[name] = shape;
      }
    };
    app.add_option_function<Strings>("--shape", fix, "Fix an input's dimensions")
        ->type_name("NAME=1x3x224x224")
        ->allow_extra_args(false);
    return WithSession(app);
  }

  CLI::App& WithInputs(CLI::App& app) {
    const auto check = [](const std::string& text) {
      return text.find('=') == std::string::npos ? Text("expected NAME=FILE, not \"", text, "\"")
                                                 : "";
    };
    app.add_option("-i,--input", arguments_.inputs, "An input, from a .npy or TensorProto file")
        ->type_name("NAME=FILE")
        ->check(check)
        ->allow_extra_args(false);
    return app;
  }

  CLI::App app_{"Runs ONNX models.", "tenon"};
  Arguments arguments_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  try {
    return tenon::cli::Parser().Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tenon: " << error.what() << '\n';
    return 1;
  }
}
