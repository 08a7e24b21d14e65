// A Relu with the fault that its option names.

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <tenon/provider.hpp>

namespace {

struct Settings {
  explicit Settings(const tenon::Options& options) : fault(options.Get("fault")) {
    if (fault == "create") throw std::runtime_error("no chip is plugged in");
  }

  std::string fault;
};

struct Foreign {};

// Without the SDK's guard, so what it throws reaches the host. It fails only for an element
// above 3, so that a session can also succeed.
TenonError* Relu(const void* /*state*/, const TenonCall* call) {
  const tenon::KernelContext context(call);
  const std::string& fault = context.provider<Settings>().fault;
  const auto x = context.Input<float>(0);
  const auto y = context.Output<float>(0);
  if (std::ranges::max(x) > 3) {
    if (fault == "throw") throw std::out_of_range("thrown across the boundary");
    if (fault == "foreign") throw Foreign();  // NOLINT(bugprone-std-exception-baseclass)
    if (fault == "task") {
      const TenonTask task = [](void*, int64_t, int32_t) {
        throw std::out_of_range("thrown in a task");
      };
      call->host->parallel_for(call, 8, task, nullptr);
    }
    if (fault == "crash") std::raise(SIGSEGV);
    if (fault == "exit") std::_Exit(0);
  }
  if (fault == "in_place") std::ranges::fill(y, 0);
  const size_t count = y.size() - (fault == "unwritten" ? y.size() % 4 : 0);
  for (size_t i = 0; i < count; ++i) y[i] = std::max(x[i], 0.0F);
  if (fault == "wrong" && y.size() > 16) y.back() += 0.01F;
  if (fault == "overrun") *(y.data() + y.size()) = 0;
  if (fault == "underrun") *(y.data() - 1) = 0;
  if (fault == "input") const_cast<float&>(x.back()) = y.back();
  return nullptr;
}

TenonError* Prepare(const void* /*user*/, const TenonCall* call, TenonKernel* kernel) {
  const std::string& fault = tenon::Context(call).provider<Settings>().fault;
  if (fault == "prepare") throw std::runtime_error("thrown while preparing");
  if (fault != "nothing") kernel->run = Relu;
  if (fault == "in_place") kernel->in_place[0] = 1;
  return nullptr;
}

constexpr TenonKernelDef kKernels[] = {{.op = "Relu",
                                        .first_opset = 6,
                                        .last_opset = 27,
                                        .types = 1 << TENON_FLOAT32,
                                        .prepare = Prepare}};
constexpr TenonEntry kOptions[] = {{"fault", "what goes wrong"}};
constexpr TenonProviderDef kProvider = {.size = sizeof(TenonProviderDef),
                                        .abi_version = TENON_ABI_VERSION,
                                        .name = "faulty",
                                        .kernels = kKernels,
                                        .kernel_count = 1,
                                        .kernel_size = sizeof(TenonKernelDef),
                                        .options = kOptions,
                                        .option_count = 1,
                                        .create = tenon::CreateWith<Settings>,
                                        .destroy = tenon::DestroyWith<Settings>};

}  // namespace

const TenonProviderDef* TenonProviderEntry(uint32_t /*host_abi_version*/) { return &kProvider; }
