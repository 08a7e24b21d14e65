// tenon-run, the small program that a reduced build installs. It runs one model, and its exit
// statuses mean the same as those of `tenon`. It uses getopt and stdio instead of CLI11 and JSON to
// stay small.

#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>

#include "tools/cli/common/entry.h"
#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/outputs.h"

namespace tenon::cli {
namespace {

constexpr const char* kUsage = R"(usage: tenon-run MODEL [OPTIONS]

Runs an .onnx file or a saved plan, and summarizes its outputs.

  -i, --input NAME=FILE                 an input, from a .npy or TensorProto file
  -o, --output DIR                      write output_0.npy and so on here
  -p, --provider NAME[:KEY=VALUE,...]   a provider's name or path; repeat in order of priority
      --threads N                       0 for one on each processor
      --repeat N                        run N more times, and print the median time
      --lend-model                      read the weights in place; the file must stay unchanged
      --allow-newer-opsets              run an unknown opset as the newest that Tenon knows
)";

struct Arguments {
  const char* model = nullptr;
  const char* output = nullptr;
  std::vector<std::string> inputs;
  SessionOptions session = {.warn = PrintWarning};
  int repeats = 0;
  bool wants_help = false;
};

int ParseCount(std::string_view option, std::string_view text, int least, int most) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  Require(error == std::errc() && *end == '\0' && least <= count && count <= most, option,
          " takes a number from ", least, " to ", most, ", not \"", text, "\"");
  return count;
}

Arguments Parse(int argc, char** argv) {
  constexpr option kOptions[] = {{"input", required_argument, nullptr, 'i'},
                                 {"output", required_argument, nullptr, 'o'},
                                 {"provider", required_argument, nullptr, 'p'},
                                 {"threads", required_argument, nullptr, 't'},
                                 {"repeat", required_argument, nullptr, 'r'},
                                 {"allow-newer-opsets", no_argument, nullptr, 'n'},
                                 {"lend-model", no_argument, nullptr, 'l'},
                                 {"help", no_argument, nullptr, 'h'},
                                 {}};
  Arguments arguments;
  for (int letter = 0; (letter = getopt_long(argc, argv, "i:o:p:h", kOptions, nullptr)) != -1;) {
    const std::string text = optarg != nullptr ? optarg : "";
    switch (letter) {
      case 'i':
        Require(!text.ends_with(".npz"), "only `tenon` reads .npz files; give each input as .npy");
        Require(text.find('=') != std::string::npos, "expected NAME=FILE, not \"", text, "\"");
        arguments.inputs.push_back(text);
        break;
      case 'o':
        arguments.output = optarg;
        break;
      case 'p':
        arguments.session.providers.push_back(ProviderChoice::Parse(text));
        break;
      case 't':
        arguments.session.threads = ParseCount("--threads", text, 0, 1024);
        break;
      case 'r':
        arguments.repeats = ParseCount("--repeat", text, 1, 100'000'000);
        break;
      case 'n':
        arguments.session.allow_newer_opsets = true;
        break;
      case 'l':
        arguments.session.lend_model = true;
        break;
      case 'h':
        return {.wants_help = true};
      default:
        Fail(TENON_INVALID_ARGUMENT, "the options are wrong");  // getopt_long printed the details.
    }
  }
  Require(optind + 1 == argc, "expected one model");
  arguments.model = argv[optind];
  return arguments;
}

double MedianMilliseconds(const InputFiles& inputs, int repeats) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times(repeats);
  for (double& time : times) {
    const auto start = Clock::now();
    inputs.Run();
    time = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }
  const auto middle = times.begin() + repeats / 2;
  std::nth_element(times.begin(), middle, times.end());
  return *middle;
}

void Run(const Arguments& arguments) {
  const Session session(PathOf(arguments.model), arguments.session);
  const InputFiles inputs(session, arguments.inputs);
  const std::vector<Value> outputs = inputs.Run();
  if (arguments.output != nullptr) SaveOutputs(outputs, PathOf(arguments.output));
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::fputs(FormatSummary(session.outputs()[i].name, outputs[i]).c_str(), stdout);
  }
  if (arguments.repeats > 0) {
    std::printf("median %.5f ms\n", MedianMilliseconds(inputs, arguments.repeats));
  }
}

}  // namespace

int Main(int argc, char** argv) {
  bool parsed = false;
  try {
    const Arguments arguments = Parse(argc, argv);
    parsed = true;
    if (arguments.wants_help) {
      std::fputs(kUsage, stdout);
    } else {
      Run(arguments);
    }
    FlushStandardOutput();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tenon-run: %s\n%s", error.what(), parsed ? "" : kUsage);
    return parsed ? 1 : 2;
  }
}

}  // namespace tenon::cli
