#include "core/executor/program.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "core/executor/hosted/hosted.h"

namespace tenon::core {
namespace {

// One entry for each record; see RowOf.
constexpr void (*kHostedFunctions[])(const HostedRun&) = {
#define OPERATOR(...) nullptr,
#define COMPOSITE(...) nullptr,
#define HOSTED(domain, op, first, last, signature, attributes, properties, infer, run, source) run,
#include "kept/contrib_ops/operators.def"
#include "kept/core/schema/operators.def"
#undef OPERATOR
#undef COMPOSITE
#undef HOSTED
};

bool HasHugeConstant(const Step& step, const Plan& plan) {
  constexpr int64_t kHugeElements = 1 << 22;
  return std::ranges::any_of(step.inputs, [&](ValueId input) {
    if (input == kNoValue) return false;
    const Tensor& tensor = plan.values[input].tensor;
    return tensor.view().is_constant() && tensor.count() >= kHugeElements;
  });
}

}  // namespace

bool DecidesShapes(const BoundNode& node, const Tensor* tensor) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.inputs()[i] == tensor && node.schema()->IsShapeInput(i)) return true;
  }
  return std::ranges::any_of(node.body(),
                             [&](const BoundNode& part) { return DecidesShapes(part, tensor); });
}

Program::Program(Plan plan, const Providers& providers, bool is_model_lent)
    : plan_(std::move(plan)),
      providers_(providers),
      is_model_lent_(is_model_lent),
      unprepared_readers_(plan_.values.size()),
      must_be_dense_(plan_.values.size()),
      must_be_strict_(plan_.values.size()),
      main_{&plan_.main, {}} {
  initial_slots_.reserve(plan_.values.size());
  for (PlannedValue& value : plan_.values) {
    value.tensor.set_name(value.name.c_str());
    initial_slots_.emplace_back(value.tensor).Detach();
  }
  for (Port& input : plan_.inputs) {
    if (input.has_default() && input.fallback.memory() != Memory::kHeap) {
      input.fallback.CopyToHeap();
    }
  }
  CountReaders(plan_.main);
  main_ = Prepare(plan_.main);
  MarkDenseValues(main_);
}

Program::~Program() = default;

const Schema& Program::SchemaOf(const Step& step) const {
  const Schema* schema = providers_.FindSchema(step);
  // A quantized group has the record of the standard operator at its centre.
  if (schema == nullptr && step.domain == kQuantizedDomain) {
    schema = providers_.FindSchema({.op = step.op, .opset = step.opset});
  }
  for (const Schema* own : {&kByRankSchema, &kSubgraphSchema, &kUploadSchema, &kDownloadSchema}) {
    if (schema == nullptr && own->Covers(step)) schema = own;
  }
  if (schema == nullptr || schema->Has(kComposite)) {
    Fail(TENON_UNSUPPORTED, "the plan has a step of ", step.QualifiedOp(),
         ", which this build cannot run");
  }
  return *schema;
}

BoundNode Program::Bind(const Step& step, absl::FunctionRef<Tensor*(ValueId)> tensor_of) const {
  std::vector<Tensor*> operands;
  for (const std::vector<ValueId>* list : {&step.inputs, &step.outputs}) {
    for (const ValueId id : *list) operands.push_back(id != kNoValue ? tensor_of(id) : nullptr);
  }
  std::vector<BoundNode> body;
  body.reserve(step.body.size());
  for (const Step& part : step.body) body.push_back(Bind(part, tensor_of));
  return {step, &SchemaOf(step), std::move(operands), step.inputs.size(), std::move(body)};
}

void Program::CountReaders(const Block& block) {
  for (const Step& step : block.steps) {
    for (const ValueId input : step.inputs) {
      if (input != kNoValue) ++unprepared_readers_[input];
    }
    for (const Block& branch : step.branches) CountReaders(branch);
  }
  for (const ValueId output : block.outputs) ++unprepared_readers_[output];
}

PreparedBlock Program::Prepare(const Block& block) {
  PreparedBlock result = {&block, {}};
  result.steps.reserve(block.steps.size());
  for (const Step& step : block.steps) {
    PreparedStep prepared = {&step, &SchemaOf(step), providers_.At(step.provider), step_count_,
                             step_count_ + body_step_count_};
    ++step_count_;
    body_step_count_ += step.body.size();
    if (prepared.schema->Has(kHosted)) {
      prepared.run_hosted =
          prepared.schema == &kByRankSchema ? RunByRank : kHostedFunctions[RowOf(*prepared.schema)];
    }
    for (const Block& branch : step.branches) prepared.branches.push_back(Prepare(branch));
    result.steps.push_back(std::move(prepared));
  }
  // A constant is in memory twice while it is packed. That raises the peak least if the largest
  // ones come first, such as the weights of a language model's last product.
  for (const bool has_huge_constant : {true, false}) {
    for (PreparedStep& prepared : result.steps) {
      if (HasHugeConstant(*prepared.step, plan_) != has_huge_constant) continue;
      const BoundNode node =
          Bind(*prepared.step, [&](ValueId id) { return &plan_.values[id].tensor; });
      AtNode(node, [&] { PrepareKernel(prepared, node); });
    }
  }
  for (const ValueId output : block.outputs) {
    must_be_strict_[output] = 1;
    FinishReading(output, /*run_needs_data=*/true);
  }
  return result;
}

void Program::PrepareKernel(PreparedStep& prepared, const BoundNode& node) {
  std::vector<const Tensor*> packed;
  if (prepared.provider != nullptr) {
    Call call(*prepared.provider, &node);
    call.packed = &packed_;
    prepared.kernel = prepared.provider->Prepare(call);
    packed = std::move(call.packed_inputs);
    for (size_t i = 0; i < prepared.reusable.size(); ++i) {
      prepared.reusable[i] = ReusableInputs(prepared, i);
      // A kernel that may overwrite the input needs it to itself. One that only appends does not.
      const uint32_t in_the_way = prepared.kernel.in_place()[i] & ~prepared.reusable[i];
      const uint32_t extended = prepared.kernel.extends()[i] & ~in_the_way;
      const auto input = static_cast<size_t>(std::countr_zero(extended));
      if (node.view().input(input)) prepared.extensible[i] = extended;
    }
  }
  const std::vector<ValueId>& inputs = prepared.step->inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueId input = inputs[i];
    if (input == kNoValue) continue;
    if (!prepared.kernel.IsLenient(i)) must_be_strict_[input] = 1;
    // A kernel that has packed a constant reads only the packed form in a run.
    const Tensor* tensor = &plan_.values[input].tensor;
    FinishReading(input, std::ranges::count(packed, tensor) == 0 ||
                             std::ranges::count(inputs, input) > 1 || DecidesShapes(node, tensor));
  }
}

// This goes backwards, since the output of an If's branch must be dense if that of the If must be.
void Program::MarkDenseValues(const PreparedBlock& block) {
  for (const PreparedStep& prepared : block.steps | std::views::reverse) {
    const Step& step = *prepared.step;
    for (size_t i = 0; i < step.inputs.size() && !prepared.schema->Has(kMeasure); ++i) {
      if (step.inputs[i] == kNoValue || prepared.kernel.TakesSpareRoom(i)) continue;
      must_be_dense_[step.inputs[i]] = 1;
    }
    for (const PreparedBlock& branch : prepared.branches) {
      for (size_t i = 0; const ValueId output : branch.block->outputs) {
        const bool is_passed_on = prepared.schema->Has(kSelectsBranch) && i < step.outputs.size() &&
                                  step.outputs[i] != kNoValue && AllowsSpareRoom(step.outputs[i]);
        if (!is_passed_on) must_be_dense_[output] = 1;
        ++i;
      }
      MarkDenseValues(branch);
    }
  }
}

// Notes that one reader of a value has been prepared. A constant is kept for the runs if that
// reader needs its data, and its original is freed after the last reader. So the weights and their
// packed forms are never all in memory together.
void Program::FinishReading(ValueId value, bool run_needs_data) {
  Tensor& constant = plan_.values[value].tensor;
  if (!constant.view().is_constant()) return;
  Tensor& slot = initial_slots_[value];
  if (run_needs_data && slot.data() == nullptr) {
    if (const Provider* device = DeviceOf(value)) {
      slot.Attach(device->Allocate(constant.bytes(), nullptr));
      device->Upload(constant, slot, nullptr);
    } else {
      if (constant.memory() != Memory::kHeap && !(is_model_lent_ && constant.is_aligned())) {
        constant.CopyToHeap();
      }
      slot.Attach(constant.storage());
    }
  }
  if (--unprepared_readers_[value] == 0) constant.Detach();
}

// An output may take the memory of an input that is released after this step. If the step reads
// that value at several positions, the kernel must allow overwriting at each of them.
uint32_t Program::ReusableInputs(const PreparedStep& prepared, size_t output) const {
  const Step& step = *prepared.step;
  if (output >= step.outputs.size() || step.outputs[output] == kNoValue) return 0;
  const auto is_allowed = [&](size_t i) {
    return i < 32 && ((prepared.kernel.in_place()[output] >> i) & 1) != 0;
  };
  uint32_t mask = 0;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const ValueId input = step.inputs[i];
    if (!is_allowed(i) || input == kNoValue) continue;
    bool is_safe = DeviceOf(input) == DeviceOf(step.outputs[output]) &&
                   std::ranges::count(step.releases, input) != 0;
    for (size_t j = 0; j < step.inputs.size(); ++j) {
      is_safe = is_safe && (step.inputs[j] != input || is_allowed(j));
    }
    if (is_safe) mask |= 1U << i;
  }
  return mask;
}

}  // namespace tenon::core
