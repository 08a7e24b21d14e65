#include "tools/cli/common/made_up_inputs.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <random>
#include <string>

namespace tenon::cli {
namespace {

constexpr int64_t kUsualSize = 128;

using NamedSizes = std::map<std::string, int64_t>;

// The shape of an input as it is given, or else as it is declared or fixed.
Shape ShapeSoFar(const Port& port, const std::vector<Input>& inputs) {
  const auto given = std::ranges::find(inputs, port.name, &Input::name);
  return given != inputs.end() ? given->value.shape() : Shape(port.shape);
}

// Returns the size of each named dimension that a given input or a fixed shape determines.
NamedSizes ChosenSizes(const Session& session, const std::vector<Input>& inputs) {
  NamedSizes sizes;
  for (const Port& port : session.inputs()) {
    const Shape shape = ShapeSoFar(port, inputs);
    for (size_t axis = 0; axis < std::min(shape.size(), port.dim_names.size()); ++axis) {
      const std::string& name = port.dim_names[axis];
      if (shape[axis] >= 0 && !name.empty()) sizes[name] = shape[axis];
    }
  }
  return sizes;
}

// One step of a decoder, whose inputs have the names that Hugging Face's exporters give them.
struct DecodingStep {
  // What an axis of an input counts.
  enum class Count : uint8_t { kOther, kPast, kNew, kAll };

  static Count CountOf(const Port& port, size_t axis) {
    const std::string_view name = port.name;
    if (name.starts_with("past") && name.find("encoder") == std::string_view::npos) {
      return port.shape.size() >= 3 && axis + 2 == port.shape.size() ? Count::kPast : Count::kOther;
    }
    if (name == "inputs_embeds") return axis == 1 ? Count::kNew : Count::kOther;
    if (axis + 1 != port.shape.size()) return Count::kOther;
    if (name == "attention_mask" || name == "decoder_attention_mask") return Count::kAll;
    return name.ends_with("input_ids") || HoldsPositions(port) ? Count::kNew : Count::kOther;
  }

  static bool HoldsPositions(const Port& port) {
    return port.name == "position_ids" || port.name == "cache_position";
  }

  // Returns nothing for a model without a key-value cache.
  static std::optional<DecodingStep> Of(const Session& session, const std::vector<Input>& inputs) {
    std::map<Count, int64_t> known;
    bool has_cache = false;
    for (const Port& port : session.inputs()) {
      const Shape shape = ShapeSoFar(port, inputs);
      for (size_t axis = 0; axis < std::min(shape.size(), port.shape.size()); ++axis) {
        has_cache = has_cache || CountOf(port, axis) == Count::kPast;
        if (shape[axis] >= 0) known[CountOf(port, axis)] = shape[axis];
      }
    }
    if (!has_cache) return std::nullopt;
    const auto size = [&](Count count, int64_t fallback) {
      return known.contains(count) ? known[count] : std::max<int64_t>(fallback, 0);
    };
    const bool has_both = known.contains(Count::kAll) && known.contains(Count::kPast);
    const int64_t fresh =
        size(Count::kNew, has_both ? known[Count::kAll] - known[Count::kPast] : 1);
    return DecodingStep{size(Count::kPast, size(Count::kAll, kUsualSize) - fresh), fresh};
  }

  // Returns -1 for an axis that does not count tokens.
  int64_t SizeOf(const Port& port, size_t axis) const {
    const Count count = CountOf(port, axis);
    if (count == Count::kOther) return -1;
    return (count != Count::kNew ? past : 0) + (count != Count::kPast ? fresh : 0);
  }

  int64_t past;
  int64_t fresh;
};

void FillWithMadeUpValues(const Value& value) {
  std::mt19937 generator;  // NOLINT(bugprone-random-generator-seed): the same inputs every time
  std::normal_distribution<float> normal;
  const auto noise = [&] { return normal(generator); };
  const ElementType type = value.type();
  const std::span bytes(static_cast<uint8_t*>(value.view().data()), value.view().bytes());
  if (type == kFloat32) {
    std::ranges::generate(value.As<float>(), noise);
  } else if (type == kFloat64) {
    std::ranges::generate(value.As<double>(), noise);
  } else if (type != kString) {
    const uint64_t one = type == kFloat16 ? 0x3c00 : type == kBfloat16 ? 0x3f80 : 1;
    const size_t size = std::clamp<size_t>(Bits(type) / 8, 1, sizeof(one));
    for (size_t i = 0; i < bytes.size(); i += size) std::memcpy(&bytes[i], &one, size);
  }
}

Value MakeUp(const Port& port, const NamedSizes& sizes, const std::optional<DecodingStep>& step) {
  if (port.kind != TENON_KIND_TENSOR) {
    Fail(TENON_INVALID_ARGUMENT, "the input \"", port.name,
         "\" is no tensor, so it cannot be made up; pass -i");
  }
  Require(port.has_rank, "the model gives the input \"", port.name,
          "\" no shape; pass -i or --shape");
  Dims shape = port.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0 && step) shape[axis] = step->SizeOf(port, axis);
    if (shape[axis] >= 0) continue;
    const auto chosen = sizes.find(port.dim_names[axis]);
    const int64_t usual = axis == 0 ? 1 : kUsualSize;
    shape[axis] = chosen != sizes.end() ? chosen->second : usual;
  }
  Value value = Value::Allocate(port.type, shape);
  FillWithMadeUpValues(value);
  if (step && DecodingStep::HoldsPositions(port) && port.type == kInt64 && !shape.empty()) {
    for (int64_t i = 0; int64_t& position : value.As<int64_t>()) {
      position = step->past + i++ % shape.back();
    }
  }
  return value;
}

}  // namespace

void MakeUpInputs(const Session& session, std::vector<Input>& inputs) {
  const NamedSizes sizes = ChosenSizes(session, inputs);
  const std::optional<DecodingStep> step = DecodingStep::Of(session, inputs);
  for (const Port& port : session.inputs()) {
    if (!port.has_default && !port.is_optional &&
        std::ranges::find(inputs, port.name, &Input::name) == inputs.end()) {
      inputs.push_back({port.name, MakeUp(port, sizes, step)});
    }
  }
}

}  // namespace tenon::cli
