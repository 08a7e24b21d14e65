// The operators on optionals. One that has a value is that value.

#include "core/ops/hosted.h"

namespace tenon::core {
namespace {

bool HasValue(TensorView optional) { return optional && optional.kind() != TENON_KIND_NONE; }

}  // namespace

void InferOptional(const HostedLoad& load) {
  Tensor& output = load.node.output()->tensor;
  if (const Value* input = load.node.input(0)) {
    output.TypeLike(input->tensor);
  } else {
    const Shape type = load.node.attributes().Ints("type");
    Require(type.size() == 2 && type[0] >= 0 && type[0] < TENON_KIND_NONE &&
                type[1] == static_cast<uint8_t>(type[1]) &&
                Bits(static_cast<ElementType>(type[1])) != 0,
            "it has neither an input nor a type");
    output.set_kind(static_cast<int32_t>(type[0]));
    output.set_type(static_cast<ElementType>(type[1]));
  }
  output.set_flag(TENON_OPTIONAL, true);
}

void RunOptional(const HostedRun& run) {
  run.Give(0,
           run.input(0) ? run.Take(0) : Tensor::Container(TENON_KIND_NONE, run.output(0).type()));
}

void InferGetElement(const HostedLoad& load) {
  load.node.output()->tensor.set_flag(TENON_OPTIONAL, false);
}

void RunGetElement(const HostedRun& run) {
  Require(HasValue(run.input(0)), "the optional has no value");
  run.Give(0, run.Take(0));
}

void InferHasElement(const HostedLoad& load) { load.node.output()->tensor.SetShape({}); }

void RunHasElement(const HostedRun& run) { run.Give(0, Tensor::Scalar(HasValue(run.input(0)))); }

}  // namespace tenon::core
