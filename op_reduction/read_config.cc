#include "op_reduction/read_config.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <set>

#include "op_reduction/catalog.h"
#include "op_reduction/read_types.h"
#include "op_reduction/text.h"

namespace tenon::reduction {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 20;
constexpr std::string_view kAllOperatorsKey = "!no_ops_specified_means_all_ops_are_required";

// What stands before the next of the separators, trimmed. `text` then starts at that separator.
std::string_view TakeUntil(std::string_view& text, std::string_view separators) {
  const std::string_view part = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(part.size());
  return Trim(part);
}

bool Skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string ReadText(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char block[4096]; file && text.size() <= kMaxBytes;) {
    text.append(block, file.read(block, sizeof(block)).gcount());
  }
  if (!file.is_open() || file.bad()) {
    Fail(TENON_FILE_ERROR, path.native(),
         ": cannot read the file: ", std::generic_category().message(errno));
  }
  Require(text.find('\0') == std::string::npos, path.native(),
          ":1: this is not UTF-8 text. If it is a config in UTF-16, save it as UTF-8; if it is a "
          "model, `tenon reduce config` writes its config");
  Require(text.size() <= kMaxBytes, path.native(), ": the file is past a config's limit of 1 MB");
  return text;
}

std::set<int> ReadOpsets(std::string_view list) {
  std::set<int> opsets;
  for (const std::string_view word : Split(list, ',')) {
    int opset = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), opset);
    Require(error == std::errc() && end == word.data() + word.size() && opset >= 1 && opset <= 9999,
            "the opset ", Quote(word), " is not a number from 1 to 9999");
    opsets.insert(opset);
  }
  Require(!opsets.empty(), "the opset is missing");
  return opsets;
}

// Any domain may hold a provider's own operators, unless it is nearly one that Tenon knows.
std::string ReadDomain(std::string_view name) {
  Require(!name.empty(), "the domain is missing; ONNX's own is ", kDefaultDomain);
  const Neighbour nearest = Nearest(name, KnownDomains());
  Require(nearest.name == name || nearest.edits > 3 || nearest.edits * 2 > name.size() + 2,
          "there is no domain ", Quote(name), "; the nearest name is ", nearest.name);
  return name == kDefaultDomain ? "" : std::string(name);
}

class Reader {
 public:
  Reader(const std::filesystem::path& path, Reading& result) : path_(path), result_(result) {}

  // Returns the global types.
  TypeSet Read() {
    const std::string contents = ReadText(path_);
    for (std::string_view text = contents; !text.empty();) {
      ++line_;
      // Files that were joined have a byte-order mark each.
      Skip(text, "\xEF\xBB\xBF");
      std::string_view line = TakeUntil(text, "\r\n");
      if (!Skip(text, "\r\n") && !text.empty()) text.remove_prefix(1);
      try {
        ReadLine(TakeUntil(line, "#"));
      } catch (const Error& error) {
        Fail(error.code(), Place(), error.what());
      }
    }
    if (wants_all_ && !has_entries_) {
      for (const Operator& entry : Operators()) AddAtEveryOpset(entry, kEveryType);
    } else if (!has_entries_) {
      result_.notes.push_back(Text(path_.native(), ": the file lists no operator"));
    }
    const TypeSet global = global_types_.value_or(kEveryType);
    for (const auto& [key, usage] : config_.operators()) {
      result_.config.Add(
          key, {usage.signature, {usage.types.data & global, usage.types.second & global}});
    }
    return global;
  }

 private:
  std::string Place() const { return Text(path_.native(), ":", line_, ": "); }

  void ReadLine(std::string_view line) {
    if (line.empty()) return;
    const std::string_view whole = line;
    const std::string_view first = TakeUntil(line, ";");
    Skip(line, ";");
    if (first == kAllOperatorsKey) {
      wants_all_ = true;
    } else if (first == kGlobalTypesKey) {
      ReadGlobalTypes(line);
    } else {
      Require(!first.starts_with('!'), "there is no option ", Quote(first), "; there are ",
              kGlobalTypesKey, " and ", kAllOperatorsKey);
      const std::string_view opsets = TakeUntil(line, ";");
      Require(Skip(line, ";"), "expected DOMAIN;OPSETS;OPERATORS, as in ai.onnx;17;Add,Relu, but ",
              "found ", Quote(whole));
      const std::string domain = ReadDomain(first);
      ReadOperators(domain, ReadOpsets(opsets), line);
    }
    Require(!global_types_ || !has_own_types_, kGlobalTypesKey,
            " and types for single operators cannot be in one file");
  }

  void ReadGlobalTypes(std::string_view list) {
    Require(!global_types_, kGlobalTypesKey, " is given twice");
    TypeSet types;
    while (list.ends_with(';')) list.remove_suffix(1);
    for (const std::string_view name : Split(list, ',')) types = types | TypeSet{ReadType(name)};
    Require(types != TypeSet{}, kGlobalTypesKey, " lists no type");
    global_types_ = types;
  }

  void ReadOperators(const std::string& domain, const std::set<int>& opsets,
                     std::string_view list) {
    const std::vector<std::string_view> known = KnownNames(domain);
    while (list.ends_with(';')) list.remove_suffix(1);
    Require(!Split(list, ',').empty(), "the line names no operator");
    has_entries_ = true;
    do {
      const std::string op(TakeUntil(list, ",{"));
      if (op.empty() && !list.starts_with('{')) continue;
      Require(!op.empty(), "the types have no operator before them");
      Require(op.find_first_of(" \t;") == std::string::npos, Quote(op),
              " is not one name; commas separate operators");
      if (!known.empty() && std::ranges::find(known, op) == known.end()) {
        Fail(TENON_INVALID_ARGUMENT, ConfigName(domain), " has no operator ", Quote(op),
             "; the nearest name is ", Nearest(op, known).name);
      }
      const std::string_view types = list;
      for (const int opset : opsets) Add({domain, opset, op}, list = types);
      Require(TakeUntil(list, ",").empty(), "expected a comma after the types of ", op);
    } while (Skip(list, ","));
  }

  // Moves `rest` past the operator's types, if it starts with any.
  void Add(const Key& key, std::string_view& rest) {
    const Operator* entry = FindOperator(key);
    Usage usage = {entry != nullptr ? entry->signature : ""};
    if (rest.starts_with('{')) {
      has_own_types_ = true;
      try {
        usage.types = ReadTypes(rest, usage.signature);
      } catch (const Error& error) {
        Fail(error.code(), "the types of ", key.op, ": ", error.what());
      }
    }
    if (entry != nullptr) config_.Add(key, usage);
    // The model's file may have the operator itself, or what ONNX Runtime made it from.
    const StandIn* stand_in = FindStandIn(key);
    if (stand_in != nullptr && (entry == nullptr || !entry->parts.empty())) {
      AddOriginals(*stand_in);
    } else if (entry == nullptr && !(key.domain.empty() && key.op == "Constant")) {
      Note(key.domain, key.op,
           Text(" is not in Tenon at opset ", key.opset, ", so nothing is kept for it"));
    }
  }

  void AddOriginals(const StandIn& stand_in) {
    for (const std::string_view original : Split(stand_in.originals, ' ')) {
      for (const Operator& entry : Operators()) {
        const bool is_old_form = !entry.parts.empty() && entry.last_opset < kLatestOpset;
        if (entry.Is("", original) && !is_old_form) {
          AddAtEveryOpset(entry, stand_in.types);
        }
      }
    }
    Note(stand_in.domain, stand_in.op,
         Text(" is made by ONNX Runtime's optimizer; ",
              stand_in.originals.empty() ? "nothing is needed for it" : "these stand in: ",
              stand_in.originals));
  }

  void AddAtEveryOpset(const Operator& entry, TypeSet types) {
    for (int opset = entry.first_opset; opset <= entry.last_opset; ++opset) {
      config_.Add({std::string(entry.domain), opset, std::string(entry.op)},
                  {entry.signature, {.data = types}});
    }
  }

  void Note(std::string_view domain, std::string_view op, std::string_view rest) {
    const std::string name = Text(ConfigName(domain), " ", op);
    if (noted_.insert(name).second) result_.notes.push_back(Text(Place(), name, rest));
  }

  const std::filesystem::path& path_;
  Reading& result_;
  Config config_;
  int line_ = 0;
  std::optional<TypeSet> global_types_;
  bool has_own_types_ = false;
  bool has_entries_ = false;
  bool wants_all_ = false;
  std::set<std::string> noted_;
};

}  // namespace

Reading ReadConfigs(std::span<const std::filesystem::path> paths) {
  Reading reading;
  for (const std::filesystem::path& path : paths) {
    const TypeSet global_types = Reader(path, reading).Read();
    if (paths.size() == 1) reading.global_types = global_types;
  }
  return reading;
}

}  // namespace tenon::reduction
