// Classifies a drawing of a digit. Usage: digits digits.onnx

#include <algorithm>
#include <iostream>
#include <string_view>
#include <tenon/tenon.hpp>
#include <vector>

namespace {

constexpr std::string_view kShades = " .:+#";
constexpr std::string_view kDrawing[] = {
    " .+##+  ",  //
    " .:.:#. ",  //
    "    +#  ",  //
    "  .##:  ",  //
    "   .:#: ",  //
    "     +# ",  //
    " .:.:#+ ",  //
    " .+##+  ",  //
};

void Classify(const char* model) {
  std::vector<float> pixels;
  for (const std::string_view row : kDrawing) {
    for (const char shade : row) {
      pixels.push_back(4 * static_cast<float>(kShades.find(shade)));
      std::cout << shade << shade;
    }
    std::cout << '\n';
  }

  const tenon::Session session(model);
  const std::vector<tenon::Value> outputs =
      session.Run({{"pixels", tenon::Value::Wrap(pixels, {1, 8, 8})}});

  const std::span<const float> probabilities = outputs[0].As<const float>();
  const auto best = std::ranges::max_element(probabilities);
  std::cout << "This is a " << best - probabilities.begin() << ", with probability " << *best
            << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: digits digits.onnx\n";
    return 2;
  }
  try {
    Classify(argv[1]);
  } catch (const tenon::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
