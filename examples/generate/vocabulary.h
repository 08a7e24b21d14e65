// Just enough of a tokenizer for plain English, with a vocabulary like GPT-2's. A real program
// would use a tokenizer library, since the longest match is not always the token that training saw.

#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

class Vocabulary {
 public:
  // Reads a file such as {"a": 0, "Ġthe": 1}, in which Ġ stands for a space and Ċ for a line break.
  explicit Vocabulary(const std::filesystem::path& path) {
    std::ifstream file(path);
    std::string word;
    int64_t token = 0;
    for (char mark = 0; file >> mark >> std::quoted(word) >> mark >> token;) {
      for (const auto& [sign, meaning] : {std::pair("Ġ", " "), std::pair("Ċ", "\n")}) {
        while (word.find(sign) != std::string::npos) word.replace(word.find(sign), 2, meaning);
      }
      words_[token] = word;
    }
    if (words_.empty()) throw std::runtime_error("cannot read a vocabulary from " + path.string());
  }

  std::vector<int64_t> Encode(std::string_view text) const {
    const auto matched = [&](const auto& entry) {
      return text.starts_with(entry.second) ? entry.second.size() : 0;
    };
    std::vector<int64_t> tokens;
    do {
      const auto longest = std::ranges::max_element(words_, {}, matched);
      if (matched(*longest) == 0) throw std::runtime_error("the text must be plain English");
      tokens.push_back(longest->first);
      text.remove_prefix(longest->second.size());
    } while (!text.empty());
    return tokens;
  }

  std::string Decode(int64_t token) const { return words_.contains(token) ? words_.at(token) : ""; }

 private:
  std::map<int64_t, std::string> words_;
};
