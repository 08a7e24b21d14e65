// Turns a command line into what a session needs: the chosen providers, and the model's inputs,
// which are read from files.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Reads a .npy or TensorProto file.
Value ReadTensor(const std::filesystem::path& path);

// Optional readers for files that hold something other than one tensor: `value` for sequences and
// optionals, and `archive` for .npz files. tenon-run passes none, so it does not link their code.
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

  // Runs the session on the inputs. If the session refuses an input, the error also names its file.
  std::vector<Value> Run(const TenonRunOptions* options = nullptr) const;

 private:
  const Session& session_;
  std::vector<Input> inputs_;
  std::vector<std::string> paths_;
};

}  // namespace tenon::cli
