// Asks for channels-last convolutions, but transposes only floats. It is inspected, and never run.

#include <tenon/provider.hpp>

namespace {

void Unused(tenon::KernelContext& /*context*/) { tenon::Fail(TENON_UNSUPPORTED, "it cannot run"); }

constexpr tenon::KernelDef kKernels[] = {
    {.op = "Conv", .types = {tenon::kFloat32}, .run = Unused},
    {.op = "Transpose", .types = {tenon::kFloat32}, .run = Unused},
    {.op = "Where", .types = {tenon::kFloat32}, .run = Unused},
    {.domain = tenon::kLoweredDomain, .op = "Conv", .types = {tenon::kFloat32}, .run = Unused},
};

}  // namespace

TENON_PROVIDER("lowering", kKernels);
