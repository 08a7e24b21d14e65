#include "tools/cli/common/inputs.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <random>
#include <sstream>

#include "tools/cli/common/files.h"
#include "tools/cli/formats/npy.h"

namespace tenon::cli {
namespace {

using NamedSizes = std::map<std::string, int64_t>;

// Returns the size of each named dimension that a given input or a fixed shape determines.
NamedSizes ChosenSizes(const Session& session, const std::vector<Input>& inputs) {
  NamedSizes sizes;
  for (const Port& port : session.inputs()) {
    const auto given = std::ranges::find(inputs, port.name, &Input::name);
    const Shape shape = given != inputs.end() ? given->value.shape() : Shape(port.shape);
    for (size_t axis = 0; axis < std::min(shape.size(), port.dim_names.size()); ++axis) {
      const std::string& name = port.dim_names[axis];
      if (shape[axis] >= 0 && !name.empty()) sizes[name] = shape[axis];
    }
  }
  return sizes;
}

Value MakeUp(const Port& port, const NamedSizes& sizes) {
  if (port.kind != TENON_KIND_TENSOR) {
    Fail(TENON_INVALID_ARGUMENT, "the input \"", port.name,
         "\" is no tensor, so it cannot be made up; pass -i");
  }
  Require(port.has_rank, "the model gives the input \"", port.name,
          "\" no shape; pass -i or --shape");
  Dims shape = port.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    const auto chosen = sizes.find(port.dim_names[axis]);
    const int64_t usual = axis == 0 ? 1 : 128;
    shape[axis] = chosen != sizes.end() ? chosen->second : usual;
  }
  Value value = Value::Allocate(port.type, shape);
  std::mt19937 generator;  // NOLINT(bugprone-random-generator-seed): the same inputs every time
  std::normal_distribution<float> normal;
  const auto noise = [&] { return normal(generator); };
  const std::span bytes(static_cast<uint8_t*>(value.view().data()), value.view().bytes());
  if (port.type == kFloat32) {
    std::ranges::generate(value.As<float>(), noise);
  } else if (port.type == kFloat64) {
    std::ranges::generate(value.As<double>(), noise);
  } else if (port.type != kString) {
    const uint64_t one = port.type == kFloat16 ? 0x3c00 : port.type == kBfloat16 ? 0x3f80 : 1;
    const size_t size = std::clamp<size_t>(Bits(port.type) / 8, 1, sizeof(one));
    for (size_t i = 0; i < bytes.size(); i += size) std::memcpy(&bytes[i], &one, size);
  }
  return value;
}

// Reads a file, and puts its path before the message of any Error from `parse`.
template <class Parser>
auto ParseFile(const std::filesystem::path& path, const Parser& parse) {
  const std::string bytes = ReadFile(path);
  try {
    return parse(bytes);
  } catch (const Error& error) {
    Fail(error.code(), path.native(), ": ", error.what());
  }
}

// Returns the length of NAME in NAME=FILE, or npos for FILE.npz. Names and paths may both contain
// "=", so the longest name of an input that matches is preferred.
size_t EndOfName(const Session& session, const std::string& assignment) {
  size_t end = 0;
  for (const Port& port : session.inputs()) {
    if (assignment.starts_with(port.name + "=")) end = std::max(end, port.name.size());
  }
  if (end > 0) return end;
  std::error_code absent;
  return std::filesystem::exists(assignment, absent) && assignment.ends_with(".npz")
             ? std::string::npos
             : assignment.find('=');
}

}  // namespace

ProviderChoice ParseProvider(const std::string& text) {
  const size_t colon = text.rfind(':', text.find('='));
  ProviderChoice choice = {text.substr(0, colon)};
  if (colon == std::string::npos) return choice;
  std::istringstream options(text.substr(colon + 1));
  for (std::string option; std::getline(options, option, ',');) {
    const size_t equals = option.find('=');
    Require(equals != std::string::npos, "expected KEY=VALUE, not \"", option, "\"");
    choice.options[option.substr(0, equals)] = option.substr(equals + 1);
  }
  return choice;
}

Value ReadTensor(const std::filesystem::path& path) {
  return ParseFile(path, [&](const std::string& bytes) {
    if (bytes.starts_with(kNpyMagic)) return ParseNpy(bytes);
    Require(!bytes.starts_with(kZipMagic),
            "this is a zip archive, but its name does not end in .npz");
    Require(path.extension() != ".npy", "this is not a .npy file: it does not start like one");
    return Value::Parse(std::as_bytes(std::span(bytes)));
  });
}

InputFiles::InputFiles(const Session& session, const std::vector<std::string>& assignments,
                       const InputReaders& readers)
    : session_(session) {
  for (const std::string& assignment : assignments) {
    const size_t equals = EndOfName(session, assignment);
    const std::string name = equals != std::string::npos ? assignment.substr(0, equals) : "";
    const std::string path = assignment.substr(equals != std::string::npos ? equals + 1 : 0);
    const auto port = std::ranges::find(session.inputs(), name, &Port::name);
    if (readers.archive != nullptr && path.ends_with(".npz")) {
      ParseFile(path, [&](std::string_view bytes) {
        for (Input& input : readers.archive(bytes, session, name)) {
          inputs_.push_back(std::move(input));
        }
      });
    } else {
      inputs_.push_back({name, readers.value != nullptr && port != session.inputs().end()
                                   ? readers.value(path, *port)
                                   : ReadTensor(path)});
    }
    while (paths_.size() < inputs_.size()) paths_.push_back(path);
  }
}

std::vector<Value> InputFiles::Run(const TenonRunOptions* options) const {
  try {
    return session_.Run(inputs_, options);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    for (size_t i = 0; i < paths_.size(); ++i) {
      if (message.find(Text("input \"", inputs_[i].name, "\"")) != std::string_view::npos) {
        Fail(error.code(), paths_[i], ": ", message);
      }
    }
    throw;
  }
}

void MakeUpInputs(const Session& session, std::vector<Input>& inputs) {
  const NamedSizes sizes = ChosenSizes(session, inputs);
  for (const Port& port : session.inputs()) {
    if (!port.has_default && !port.is_optional &&
        std::ranges::find(inputs, port.name, &Input::name) == inputs.end()) {
      inputs.push_back({port.name, MakeUp(port, sizes)});
    }
  }
}

}  // namespace tenon::cli
