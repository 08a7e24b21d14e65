// A model's inputs, from files or made up.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Parses the argument of -p, which is NAME[:KEY=VALUE,...].
ProviderChoice ParseProvider(const std::string& text);

// Reads a .npy or TensorProto file.
Value ReadTensor(const std::filesystem::path& path);

// How to read the files that are no single tensors. tenon-run does without, to stay small.
struct InputReaders {
  Value (*value)(const std::filesystem::path&, const Port&) = nullptr;
  std::vector<Input> (*archive)(std::string_view bytes, const Session&,
                                const std::string& name) = nullptr;
};

// The inputs that a command line gives as NAME=FILE or FILE.npz.
class InputFiles {
 public:
  InputFiles(const Session& session, const std::vector<std::string>& assignments,
             const InputReaders& readers = {});

  std::vector<Input>& inputs() { return inputs_; }

  // If the session refuses an input, the error also names its file.
  std::vector<Value> Run(const TenonRunOptions* options = nullptr) const;

 private:
  const Session& session_;
  std::vector<Input> inputs_;
  std::vector<std::string> paths_;
};

// Adds the required inputs that are missing: random floats, and ones of any other type. A free
// dimension follows another input's of the same name, or is 1 on the first axis and 128 elsewhere.
void MakeUpInputs(const Session& session, std::vector<Input>& inputs);

}  // namespace tenon::cli
