// The lowered MatMul with its epilogue, and the lowered MatMuls, which is a group of products that
// share their left operand.

#include <vector>

#include "absl/container/inlined_vector.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/matmul/linear.h"

namespace tenon::cpu {
namespace {

struct GroupMember {
  NodeWeights weights;
  Activation activation;
};

NodeWeights WeightsOfMember(const PrepareContext& member) {
  if constexpr (kLoweredEncodedMatMulTypes != TypeSet{}) {
    if (member.op() == "EncodedMatMul") return EncodedWeightsOf(member);
  }
  return DenseWeightsOf(member);
}

void MultiplyGroup(const KernelContext& context, std::span<const GroupMember> members) {
  constexpr size_t kUsual = 4;
  absl::InlinedVector<SharedWeights, kUsual> owners;
  absl::InlinedVector<Sibling, kUsual> siblings;
  const TensorView a = context.input(0);
  const int64_t rows = ElementCount(a.shape().first(a.rank() - 1));
  for (size_t i = 0; i < members.size(); ++i) {
    const KernelContext part(context, context.body(i));
    const Weights& weights = *owners.emplace_back(members[i].weights.In(part));
    const Epilogue epilogue = {part.Input<float>(kBiasInput).data(), nullptr,
                               members[i].activation};
    siblings.push_back({&weights, weights.Times(static_cast<const float*>(a.data()), rows,
                                                part.Output<float>(0).data(), epilogue)});
  }
  MultiplySiblings(context, {siblings.data(), siblings.size()});
}

}  // namespace

Kernel MakeLinear(PrepareContext& context) {
  return LoweredProductKernel(context, DenseWeightsOf(context));
}

Kernel MakeMatMuls(PrepareContext& context) {
  std::vector<GroupMember> members;
  std::string note;
  for (size_t i = 0; i < context.body_count(); ++i) {
    const PrepareContext part(context, context.body(i));
    members.push_back({WeightsOfMember(part), EpilogueActivation(part)});
    const std::string& own = members.back().weights.note;
    note += own.empty() || note.empty() ? own : "\n" + own;
  }
  return {.run = [members](KernelContext& run) { MultiplyGroup(run, members); }, .note = note};
}

}  // namespace tenon::cpu
