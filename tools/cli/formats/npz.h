// NumPy's .npz format, which is a zip archive of .npy files.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// The inputs in a file from numpy.savez or numpy.savez_compressed. Given a `name`, only that input:
// the array of that name, or the only array.
std::vector<Input> InputsFromNpz(std::string_view bytes, const Session& session,
                                 const std::string& name);

}  // namespace tenon::cli
