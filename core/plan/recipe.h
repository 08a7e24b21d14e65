// How a plan was made, which is enough to tell whether it fits a session, and to make it again.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::core {

struct PlanSetting {
  // A file has these numbers, and every later release must read them.
  enum Kind : int {
    kProvider = 0,   // One of the session's providers, in their order. `text` is its version.
    kChoice = 1,     // A provider that the options name. Those are loaded by their names.
    kOption = 2,     // An option of the last kChoice, with its value in `text`.
    kTarget = 3,     // Likewise, for an option that the provider added; see TenonTarget.
    kShape = 4,      // An input's shape, in `numbers`.
    kDimension = 5,  // `numbers` has the size, and whether the name is a denotation.
    kExtraOutput = 6,
    kDisabledRewrite = 7,
    kFlag = 8,  // A flag of the command line, such as "--no-optimize".
  };

  friend bool operator==(const PlanSetting&, const PlanSetting&) = default;

  Kind kind;
  std::string name;
  std::string text{};
  std::vector<int64_t> numbers{};
};

struct Recipe {
  // Tenon's version, and a hash of its sources. No other build knows what the packed weights mean.
  std::string build;
  std::string command;  // The command that makes the plan, for people.
  // The model's file, relative to the plan's folder. It is empty if a file alone is not enough.
  std::string source;
  uint64_t source_checksum = 0;
  uint64_t data_checksum = 0;  // Of the files of its external data.
  std::vector<PlanSetting> settings;
};

// The text for Recipe::build. A reduced build has that of the sources that it is made from.
const char* BuildName();

}  // namespace tenon::core
