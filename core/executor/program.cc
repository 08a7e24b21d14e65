#include "core/executor/program.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "core/base/memory_budget.h"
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

bool SavesPackedData(const Provider& provider) {
  return provider.Has(TENON_PACKS_PLAIN_DATA) && provider.Target().needs_originals == 0;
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
      call_flags_(providers.cpu().call_flags()),
      unprepared_readers_(plan_.values.size()),
      must_be_dense_(plan_.values.size()),
      must_be_strict_(plan_.values.size()),
      must_be_saved_(plan_.values.size()),
      // A budget counts all that its session uses.
      prepared_(Charge::IsCounted() || is_for_saving() ? nullptr
                                                       : &providers.cpu().runtime().sessions()),
      main_{&plan_.main, {}} {
  for (auto& [name, bytes] : plan_.prepared) {
    if (is_model_lent && reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment == 0) {
      prepared_.Adopt(name, bytes);
    } else {
      prepared_.AddCopy(name, bytes.data(), bytes.bytes());
    }
    bytes.Detach();
  }
  plan_.prepared.clear();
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
  prepared_.Publish();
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

// Returns the constants that the kernel has packed.
std::vector<const TenonTensor*> Program::PrepareOnProvider(PreparedStep& prepared,
                                                           const BoundNode& node) {
  const Provider& provider = *prepared.provider;
  Call call(provider, &node);
  call.prepared = &prepared_;
  call.input_numbers = prepared.step->inputs;
  call.step = prepared.number;
  prepared_.StartKernel();
  prepared.kernel = provider.Prepare(call);
  // Comparing the packed bytes is the one way of sharing that cannot mistake a model for another.
  if (provider.Has(TENON_PACKS_PLAIN_DATA) && prepared_.HasTwinsOfRecent()) {
    prepared.kernel = {};
    prepared_.ShareRecent();
    prepared.kernel = provider.Prepare(call);
  }
  if (is_for_saving()) {
    for (const std::string& name :
         SavesPackedData(provider) ? prepared_.recent() : call.saved_code) {
      plan_.prepared.push_back({name, *prepared_.Find(name)});
    }
  }
  return std::move(call.packed_inputs);
}

void Program::PrepareKernel(PreparedStep& prepared, const BoundNode& node) {
  std::vector<const TenonTensor*> packed;
  if (prepared.provider != nullptr) {
    packed = PrepareOnProvider(prepared, node);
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
    const Provider* provider = prepared.provider;
    const bool is_absorbed = !node.body().empty() && provider->Has(TENON_ABSORBS_CONSTANTS);
    const bool is_packed =
        std::ranges::count(packed, tensor->abi()) != 0 && std::ranges::count(inputs, input) == 1;
    FinishReading(input, !(is_absorbed || is_packed) || DecidesShapes(node, tensor),
                  is_for_saving() && is_packed && !is_absorbed && !SavesPackedData(*provider));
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
void Program::FinishReading(ValueId value, bool run_needs_data, bool plan_needs_data) {
  Tensor& constant = plan_.values[value].tensor;
  if (!constant.view().is_constant()) return;
  if (is_for_saving()) {
    if (run_needs_data || plan_needs_data) must_be_saved_[value] = 1;
  } else if (run_needs_data && initial_slots_[value].data() == nullptr) {
    KeepForRuns(value);
  }
  if (--unprepared_readers_[value] != 0) return;
  if (must_be_saved_[value] == 0) {
    constant.Detach();
  } else if (constant.is_encoded()) {
    constant.CopyToHeap();
  }
}

void Program::KeepForRuns(ValueId value) {
  // Smaller constants keep blocks of their own, as attributes do.
  constexpr size_t kWorthSharing = size_t{64} << 10;
  Tensor& constant = plan_.values[value].tensor;
  Tensor& slot = initial_slots_[value];
  RequireOriginal(constant);
  if (const Provider* device = DeviceOf(value)) {
    slot.Attach(device->Allocate(constant.bytes(), nullptr));
    return device->Upload(constant, slot, nullptr);
  }
  if (!is_model_lent_ || !constant.is_aligned()) {
    const bool is_large = constant.is_flat() && constant.bytes() >= kWorthSharing;
    if (constant.is_encoded() || (!is_large && constant.memory() != Memory::kHeap)) {
      constant.CopyToHeap();
    }
    if (is_large) prepared_.Share(Text("constant ", value), constant);
  }
  slot.Attach(constant.storage());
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
