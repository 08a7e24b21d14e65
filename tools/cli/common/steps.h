// How the commands show a session's steps.

#pragma once

#include <string>

#include "tenon/tenon.hpp"

namespace tenon::cli {

inline std::string OperatorOf(const TenonStep& step) {
  return *step.domain == '\0' ? step.op : Text(step.domain, ".", step.op);
}

inline std::string ProviderOf(const TenonStep& step) {
  return *step.provider == '\0' ? "host" : step.provider;
}

}  // namespace tenon::cli
