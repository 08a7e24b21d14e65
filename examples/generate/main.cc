// Continues a text with a language model that Optimum or onnxruntime-genai has exported.
//
// Usage: generate FOLDER "Once upon a time". The folder has model.onnx and vocab.json.

#include <algorithm>
#include <iostream>
#include <numeric>
#include <string>
#include <tenon/tenon.hpp>
#include <utility>
#include <vector>

#include "vocabulary.h"

namespace {

void Generate(const tenon::Session& session, const Vocabulary& words, std::vector<int64_t> tokens) {
  std::vector<std::pair<std::string, std::string>> caches;
  for (const tenon::Port& port : session.inputs()) {
    const std::string& name = port.name;
    if (name.starts_with("past_")) {
      caches.emplace_back("present" + name.substr(name.find('.')), name);
    }
  }
  const bool has_positions =
      std::ranges::count(session.inputs(), "position_ids", &tenon::Port::name) != 0;
  tenon::State state(session, caches);
  std::vector<int64_t> mask;
  for (int count = 0; count < 50; ++count) {
    std::vector<int64_t> positions(tokens.size());
    std::iota(positions.begin(), positions.end(), mask.size());
    mask.resize(mask.size() + tokens.size(), 1);
    const auto row = [](auto& values) {
      return tenon::Value::Wrap(values, {1, std::ssize(values)});
    };
    std::vector<tenon::Input> inputs = {{"input_ids", row(tokens)}, {"attention_mask", row(mask)}};
    if (has_positions) inputs.push_back({"position_ids", row(positions)});
    const tenon::Value logits = state.Run(std::move(inputs), {{"logits"}})[0];
    const auto last = logits.As<const float>().last(logits.shape().back());
    tokens.assign(1, std::ranges::max_element(last) - last.begin());
    std::cout << words.Decode(tokens[0]) << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: generate FOLDER TEXT\n";
    return 2;
  }
  try {
    const std::filesystem::path folder = argv[1];
    const Vocabulary words(folder / "vocab.json");
    const tenon::Session session(folder / "model.onnx");
    const std::vector<int64_t> prompt = words.Encode(argv[2]);
    std::cout << argv[2];
    Generate(session, words, prompt);
    std::cout << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
