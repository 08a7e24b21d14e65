// Inputs for the models `network` and `control`, and their results in a form that compares.

#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon {

// Its shape and its numbers follow from the seed.
inline Value RandomImages(unsigned seed) {
  std::mt19937 random(seed);
  const auto size = [&](int least, int most) {
    return std::uniform_int_distribution<int64_t>(least, most)(random);
  };
  Value images = Value::Allocate(kFloat32, {size(1, 3), 8, size(2, 24), size(2, 24)});
  std::ranges::generate(images.As<float>(), [&] { return static_cast<float>(size(-99, 99)) / 50; });
  return images;
}

inline std::string Bytes(const std::vector<Value>& outputs) {
  std::string bytes;
  for (const Value& output : outputs) {
    bytes += Text(output.shape());
    if (output.type() != kString) {
      bytes.append(static_cast<const char*>(output.view().data()), output.view().bytes());
      continue;
    }
    for (const TenonString text : output.As<TenonString>()) bytes += View(text);
  }
  return bytes;
}

}  // namespace tenon
