#include "tools/cli/common/inputs.h"

#include <algorithm>

#include "tools/cli/common/files.h"
#include "tools/cli/formats/npy.h"

namespace tenon::cli {
namespace {

// Reads a file, and puts its path before the message of any Error from `parse`.
template <class Parser>
auto ParseFile(const std::filesystem::path& path, const Parser& parse) {
  const std::string bytes = ReadFile(path);
  try {
    return parse(bytes);
  } catch (const Error& error) {
    Fail(error.code(), Utf8(path), ": ", error.what());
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
  return std::filesystem::exists(PathOf(assignment), absent) && assignment.ends_with(".npz")
             ? std::string::npos
             : assignment.find('=');
}

}  // namespace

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
      ParseFile(PathOf(path), [&](std::string_view bytes) {
        for (Input& input : readers.archive(bytes, session, name)) {
          inputs_.push_back(std::move(input));
        }
      });
    } else {
      inputs_.push_back({name, readers.value != nullptr && port != session.inputs().end()
                                   ? readers.value(PathOf(path), *port)
                                   : ReadTensor(PathOf(path))});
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

}  // namespace tenon::cli
