// A provider for a chip that is programmed ahead of time. On the developer's machine,
//
//   tenon compile model.onnx -p npu --shape x=1x3x32x32 -o model.tenon
//
// saves the chip's programs in a plan. The device then runs that plan with a build of this file
// that has no compiler.

#include <tenon/provider.hpp>

#include "chip.h"

#ifndef NPU_WITHOUT_COMPILER
#include "compiler.h"
#endif

namespace npu {

#ifdef NPU_WITHOUT_COMPILER
// Nodes are offered only for a model, and never for a saved plan.
constexpr const char* kNoCompiler = "this build of the provider runs only saved plans";
static void CheckGroup(tenon::PrepareContext& /*group*/) {
  tenon::Fail(TENON_UNSUPPORTED, kNoCompiler);
}
static void ChooseSubgraph(tenon::ProposalContext& /*subgraph*/) {}
static std::string Translate(const tenon::PrepareContext& /*subgraph*/) {
  tenon::Fail(TENON_UNSUPPORTED, kNoCompiler);
}
#endif

namespace {

// The program has the weights inside, so a run passes only the images.
void Run(const Program& program, const tenon::KernelContext& subgraph) {
  std::vector<int8_t*> buffers;
  for (size_t i = 0; i < subgraph.input_count(); ++i) {
    const tenon::TensorView input = subgraph.input(i);
    if (!input.is_constant()) buffers.push_back(input.As<int8_t>().data());
  }
  for (size_t i = 0; i < subgraph.output_count(); ++i) {
    buffers.push_back(subgraph.Output<int8_t>(i).data());
  }
  Execute(program, buffers);
}

// Cached returns the bytes from a saved plan or from the cache, and calls Translate only otherwise.
tenon::Kernel Compile(tenon::PrepareContext& subgraph) {
  const Program program = Program::Parse(subgraph.Cached([&] { return Translate(subgraph); }));
  return {[program](tenon::KernelContext& context) { Run(program, context); }};
}

constexpr tenon::KernelDef Group(const char* op) {
  return {
      .domain = tenon::kQuantizedDomain, .op = op, .types = {tenon::kInt8}, .check = CheckGroup};
}

constexpr tenon::KernelDef kKernels[] = {Group("Add"), Group("Conv"), Group("MaxPool")};

}  // namespace

TENON_PROVIDER("npu", kKernels, .version = "1.0.0", .compile = tenon::CompileWith<Compile>,
               .flags = TENON_ABSORBS_CONSTANTS | TENON_PREFERS_CHANNELS_LAST |
                        TENON_CLAMPS_QUANTIZED_GROUPS,
               .choose = tenon::ChooseWith<ChooseSubgraph>);

}  // namespace npu
