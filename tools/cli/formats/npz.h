// Reads NumPy's .npz format, which is a zip archive of .npy files.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Returns the arrays in a file from numpy.savez or numpy.savez_compressed as inputs of the session.
// If `name` is not empty, returns only that input: the array of that name, or the file's only
// array.
std::vector<Input> InputsFromNpz(std::string_view bytes, const Session& session,
                                 const std::string& name);

}  // namespace tenon::cli
