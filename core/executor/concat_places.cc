#include "core/executor/concat_places.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tenon/geometry.hpp"

namespace tenon::core {

ConcatPlaces::ConcatPlaces(const Program& program) {
  if (!kKeepsConcat) return;
  roles_.resize(program.plan().values.size());
  std::vector<const PreparedStep*> makers(roles_.size());
  Find(program.plan(), program.main(), makers);
}

// `makers` has the step that makes each value. Only a step of the Concat's own block is sure to run
// exactly once before it.
void ConcatPlaces::Find(const Plan& plan, const PreparedBlock& block,
                        std::vector<const PreparedStep*>& makers) {
  const auto mark_outputs = [&](const PreparedStep& prepared, const PreparedStep* maker) {
    for (const ValueId output : prepared.step->outputs) {
      if (output != kNoValue) makers[output] = maker;
    }
  };
  for (const PreparedStep& prepared : block.steps) {
    mark_outputs(prepared, &prepared);
    const Step& step = *prepared.step;
    if (step.op != "Concat" || !step.domain.empty() || step.outputs[0] == kNoValue) continue;
    const PlannedValue& output = plan.values[step.outputs[0]];
    if (output.device != kHost || output.tensor.type() == kString ||
        Bits(output.tensor.type()) % 8 != 0) {
      continue;
    }
    const auto index = static_cast<int>(wholes_.size());
    Whole whole = {&prepared, std::vector<Place>(step.inputs.size())};
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      ValueId value = step.inputs[i];
      while (makers[value] != nullptr && makers[value]->provider == nullptr &&
             makers[value]->schema->Has(kView)) {
        value = makers[value]->step->inputs[0];
      }
      const PlannedValue& part = plan.values[value];
      if (makers[value] == nullptr || makers[value]->provider == nullptr || IsPart(value) ||
          part.result >= 0 || part.device != kHost) {
        continue;
      }
      whole.places[i].has_producer = true;
      roles_[value].reader = index;
      roles_[value].position = i;
      roles_[step.outputs[0]].maker = index;
    }
    if (IsWhole(step.outputs[0])) wholes_.push_back(std::move(whole));
  }
  for (const PreparedStep& prepared : block.steps) mark_outputs(prepared, nullptr);
  for (const PreparedStep& prepared : block.steps) {
    for (const PreparedBlock& branch : prepared.branches) Find(plan, branch, makers);
  }
}

// A place is given out only once. The parts of an inner Concat may lie in it even though that
// Concat's kernel then has to run, and needs other memory.
Storage ConcatPlaces::Take(ValueId value, size_t bytes, Reserve reserve) {
  Whole& whole = wholes_[roles_[value].reader];
  Place& place = whole.places[roles_[value].position];
  if (!whole.is_expected || place.is_taken || place.bytes != bytes || bytes == 0) return {};
  if (whole.memory.data == nullptr) whole.memory = reserve(*whole.concat, whole.bytes);
  if (whole.memory.data == nullptr) return {};
  place.is_taken = true;
  Storage part = whole.memory;
  part.data = static_cast<std::byte*>(part.data) + place.offset;
  return part;
}

bool ConcatPlaces::Finish(ValueId value, const BoundNode& node) {
  // A smaller output stays in the first cache, where copying it costs less than these records.
  constexpr size_t kLeastBytes = size_t{16} << 10;
  Whole& whole = wholes_[roles_[value].maker];
  Tensor& output = *node.outputs()[0];
  if (output.bytes() < kLeastBytes && !whole.is_expected) return false;

  bool repeats = true;
  size_t offset = 0;
  size_t left_to_copy = 0;
  for (size_t i = 0; Place& place : whole.places) {
    const size_t bytes = node.inputs()[i++]->bytes();
    repeats = repeats && place.bytes == bytes;
    place = {place.has_producer, false, offset, bytes};
    offset += bytes;
    if (!place.has_producer) left_to_copy += bytes;
  }
  // Sizes that have just changed are likely to change again. And only the kernel has threads, so it
  // stays in use if much has to be copied anyway.
  const size_t axis = ResolveAxis(node.view().attributes().Int("axis"), output.rank());
  whole.is_expected = (repeats || whole.bytes == 0) && left_to_copy <= offset / 4 &&
                      ElementCount(output.shape().first(axis)) == 1 &&
                      !node.inputs()[0]->has_spare_room();
  whole.bytes = offset;
  Storage memory = std::exchange(whole.memory, {});
  if (memory.data == nullptr || !whole.is_expected) return false;

  for (size_t i = 0; const Place& place : whole.places) {
    const void* source = node.inputs()[i++]->data();
    void* target = static_cast<std::byte*>(memory.data) + place.offset;
    if (source != target && place.bytes > 0) std::memcpy(target, source, place.bytes);
  }
  output.Attach(std::move(memory));
  return true;
}

void ConcatPlaces::Clear() {
  for (Whole& whole : wholes_) {
    if (whole.memory.data == nullptr) continue;
    whole.memory = {};
    for (Place& place : whole.places) place.is_taken = false;
  }
}

}  // namespace tenon::core
