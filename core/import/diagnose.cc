#include "core/import/diagnose.h"

#include <algorithm>
#include <string>

namespace tenon::core {
namespace {

// The start of a text, without a byte-order mark, white space, and the zero bytes of UTF-16.
std::string Squeeze(std::string_view text) {
  std::string letters(text.substr(0, 4096));
  std::erase_if(letters, [](unsigned char letter) { return letter <= ' ' || letter > '~'; });
  return letters;
}

}  // namespace

std::string_view Diagnose(std::span<const std::byte> bytes) {
  const std::string_view file(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (file.empty()) return "it is empty";
  if (file.starts_with("PK\3\4")) return "it is a zip archive, such as a PyTorch checkpoint";
  if (file.starts_with("\x1f\x8b")) return "it is compressed with gzip; unpack it first";
  // A FlatBuffer names its format after four bytes.
  const std::string_view format = file.substr(std::min<size_t>(4, file.size()), 4);
  if (format == "ORTM") {
    return "it is in ONNX Runtime's own .ort format; use the .onnx file that it was made from";
  }
  if (format == "TFL3") return "it is a TensorFlow Lite model";
  // A model starts with its first field, the IR version.
  if (file.starts_with('\x08')) return "it is truncated or damaged";

  const std::string text = Squeeze(file);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if (text.starts_with("versionhttps://git-lfs")) {
    return "it is a Git LFS pointer; fetch the model itself with `git lfs pull`";
  }
  if (text.starts_with("<?xml") && !has("<html")) return "it is XML";
  // ONNX's own syntax starts with "<" too. It may leave the header out, but not the "=>".
  const bool is_web_page = text.starts_with("<!") || text.starts_with("<html");
  if (!is_web_page && (has("ir_version") || has("irVersion") || has(")=>("))) {
    return "it is in ONNX's text form; convert it to the binary one with onnx.load and onnx.save";
  }
  if (text.starts_with('<')) return "it is an HTML web page; download the raw file instead";
  return "it is in some other format";
}

}  // namespace tenon::core
