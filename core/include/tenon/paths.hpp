// Tenon's C functions take paths in UTF-8 on every system. On Windows a std::filesystem::path holds
// UTF-16, and its own conversions use the system's code page, which lacks most letters. These two
// functions lose nothing. On other systems they copy the bytes, even those that are not UTF-8.

#ifndef TENON_PATHS_HPP_
#define TENON_PATHS_HPP_

#include <filesystem>
#include <string>
#include <string_view>

namespace tenon {

inline std::string Utf8(const std::filesystem::path& path) {
#ifdef _WIN32
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
#else
  return path.native();
#endif
}

inline std::filesystem::path PathOf(std::string_view utf8) {
#ifdef _WIN32
  return std::u8string(utf8.begin(), utf8.end());
#else
  return utf8;
#endif
}

}  // namespace tenon

#endif  // TENON_PATHS_HPP_
