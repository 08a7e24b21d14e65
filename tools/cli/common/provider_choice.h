#pragma once

#include <sstream>
#include <string>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// NAME[:KEY=VALUE,...]
inline ProviderChoice ParseProvider(const std::string& text) {
  const size_t colon = text.rfind(':', text.find('='));
  ProviderChoice choice = {text.substr(0, colon)};
  if (colon == std::string::npos) return choice;
  std::istringstream options(text.substr(colon + 1));
  for (std::string option; std::getline(options, option, ',');) {
    const size_t equals = option.find('=');
    Require(equals != std::string::npos, "expected KEY=VALUE, not \"", option, "\"");
    choice.options[option.substr(0, equals)] = option.substr(equals + 1);
  }
  return choice;
}

}  // namespace tenon::cli
