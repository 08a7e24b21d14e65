// Has the host cache 400 kB for each MatMul, even of sparse weights. It is inspected, and never
// run.

#include <string>
#include <tenon/provider.hpp>

namespace {

tenon::Kernel Prepare(tenon::PrepareContext& context) {
  context.Cached([&] {
    context.Log("compiling");
    return std::string(400'000, 'x');
  });
  return {[](tenon::KernelContext&) { tenon::Fail(TENON_UNSUPPORTED, "it cannot run"); }};
}

constexpr tenon::KernelDef kKernels[] = {
    {.op = "MatMul", .types = {tenon::kFloat32}, .prepare = Prepare, .sparse_inputs = 0b10},
};

}  // namespace

TENON_PROVIDER("caching", kKernels, .version = "1");
