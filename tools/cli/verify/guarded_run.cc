#include "tools/cli/verify/guarded_run.h"

#include <algorithm>
#include <cstring>
#include <deque>

namespace tenon::cli {
namespace {

constexpr size_t kGuardBytes = 4096;
// The bytes that fill the guard zones and the fresh outputs. Read as float32, they are a NaN, a
// tiny number and a huge one. So reading past an input spoils the result, copying an input's guard
// zone into an output's is noticed, and an output element that is never written has a wrong value.
constexpr char kAroundInputs = '\xff';
constexpr char kAroundOutputs = '\xa5';
constexpr char kUnwritten = '\x7e';

std::string_view Bytes(const Value& value) {
  return {static_cast<const char*>(value.view().data()), value.view().bytes()};
}

// Returns whether the value is a plain array of bytes, unlike strings and containers.
bool IsFlat(const Input& operand) {
  return operand.value.kind() == TENON_KIND_TENSOR && operand.value.type() != kString;
}

// A tensor of the same type and shape as another, between two guard zones.
class Guarded {
 public:
  Guarded(const Value& like, char guard)
      : guard_(guard),
        memory_(Value::Allocate(kInt8, {std::ssize(Bytes(like)) + 2 * int64_t{kGuardBytes}})),
        value_(Value::Wrap(like.type(), like.shape(), Bytes(memory_).data() + kGuardBytes)) {
    std::ranges::fill(memory_.As<int8_t>(), guard);
  }

  const Value& value() const { return value_; }
  void* data() const { return value_.view().data(); }

  void RequireIntact(const std::string& label) const {
    const std::string_view all = Bytes(memory_);
    Require(all.find_first_not_of(guard_) >= kGuardBytes,
            "underrun: a kernel wrote before the start of ", label);
    const size_t last = all.substr(all.size() - kGuardBytes).find_last_not_of(guard_);
    Require(last == std::string_view::npos, "overrun: a kernel wrote up to ", last + 1,
            " bytes past the end of ", label);
  }

 private:
  char guard_;
  Value memory_;
  Value value_;
};

std::string Label(std::string_view kind, const Input& tensor) {
  return Text("the ", kind, " \"", tensor.name, "\"");
}

// Runs the session on copies of the inputs, which it may overwrite, and compares the outputs.
// `when` is the start of any error message.
void CheckDonated(const Session& session, const std::vector<Input>& inputs,
                  const std::vector<Input>& expected, const Tolerance& tolerance,
                  std::string_view when, const TenonRunOptions* options = nullptr) {
  std::vector<Input> copies;
  copies.reserve(inputs.size());
  for (const Input& input : inputs) {
    copies.push_back({input.name, IsFlat(input) ? input.value.Download() : input.value,
                      /*donate=*/IsFlat(input)});
  }
  std::vector<Output> wanted;
  wanted.reserve(expected.size());
  for (const Input& output : expected) wanted.push_back({output.name});
  const std::vector<Value> actual = session.Run(std::move(copies), wanted, options);
  for (size_t i = 0; i < actual.size(); ++i) {
    Compare(Text(when, Label("output", expected[i])), actual[i], expected[i].value, tolerance);
  }
}

}  // namespace

void CheckRuns(const Session& session, const std::vector<Input>& inputs,
               const std::vector<Input>& expected, const Tolerance& tolerance,
               const TenonRunOptions& options) {
  if (!std::ranges::all_of(inputs, IsFlat) || !std::ranges::all_of(expected, IsFlat)) {
    CheckDonated(session, inputs, expected, tolerance, "", &options);
    return CheckDonated(session, inputs, expected, tolerance, "in a second run, ");
  }
  std::deque<Guarded> sources;
  std::deque<Guarded> results;
  std::vector<Input> feeds;
  std::vector<Output> wanted;
  for (const Input& input : inputs) {
    const Guarded& source = sources.emplace_back(input.value, kAroundInputs);
    std::ranges::copy(Bytes(input.value), static_cast<char*>(source.data()));
    feeds.push_back({input.name, source.value()});
  }
  for (const Input& output : expected) {
    const Guarded& result = results.emplace_back(output.value, kAroundOutputs);
    std::memset(result.data(), kUnwritten, output.value.view().bytes());
    wanted.push_back({output.name, result.value()});
  }
  try {
    session.Run(feeds, wanted, &options);
  } catch (const Error& error) {
    // The cause may be an output whose shape does not fit the buffer. A run without buffers gives a
    // clearer message for that, with the actual and the expected shape.
    if (error.code() == TENON_INVALID_ARGUMENT) {
      CheckDonated(session, inputs, expected, tolerance, "");
    }
    throw;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    sources[i].RequireIntact(Label("input", inputs[i]));
    Require(Bytes(sources[i].value()) == Bytes(inputs[i].value), "a kernel changed ",
            Label("input", inputs[i]));
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    results[i].RequireIntact(Label("output", expected[i]));
    Compare(Label("output", expected[i]), results[i].value(), expected[i].value, tolerance);
  }
  CheckDonated(session, inputs, expected, tolerance, "in a second run, which may work in place, ");
}

}  // namespace tenon::cli
