// A provider in plain C, with one standard operator and one of its own.

#include <tenon/provider.h>

static int64_t Count(const TenonTensor* tensor) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < tensor->rank; ++axis) count *= tensor->dims[axis];
  return count;
}

static TenonError* Neg(const void* state, const TenonCall* call) {
  (void)state;
  const TenonTensor* input = call->node->inputs.items[0];
  const float* x = input->data;
  float* y = call->node->outputs.items[0]->data;
  for (int64_t i = 0; i < Count(input); ++i) {
    if (x[i] == 13) return call->host->error(TENON_PROVIDER_ERROR, "unlucky number");
    y[i] = -x[i];
  }
  return NULL;
}

// test.Twice repeats a vector.
static TenonError* InferTwice(const void* user, const TenonCall* call) {
  (void)user;
  const TenonTensor* input = call->node->inputs.items[0];
  const int64_t length = input->rank == 1 && input->dims[0] >= 0 ? 2 * input->dims[0] : -1;
  return call->host->shape_output(call, 0, input->type, 1, &length);
}

static TenonError* Twice(const void* state, const TenonCall* call) {
  (void)state;
  const TenonTensor* input = call->node->inputs.items[0];
  const float* x = input->data;
  float* y = call->node->outputs.items[0]->data;
  for (int64_t i = 0; i < 2 * Count(input); ++i) y[i] = x[i % Count(input)];
  return NULL;
}

static TenonError* Prepare(const void* user, const TenonCall* call, TenonKernel* kernel) {
  (void)user;
  kernel->run = call->node->domain[0] == '\0' ? Neg : Twice;
  return NULL;
}

static const TenonKernelDef kKernels[] = {
    {.domain = "",
     .op = "Neg",
     .first_opset = 6,
     .last_opset = 27,
     .types = 1 << TENON_FLOAT32,
     .prepare = Prepare},
    {.domain = "test",
     .op = "Twice",
     .first_opset = 1,
     .last_opset = 1,
     .types = 1 << TENON_FLOAT32,
     .prepare = Prepare,
     .infer = InferTwice},
};

const TenonProviderDef* TenonProviderEntry(uint32_t host_abi_version) {
  static const TenonProviderDef kProvider = {
      .size = sizeof(TenonProviderDef),
      .abi_version = TENON_ABI_VERSION,
      .name = "plain",
      .kernels = kKernels,
      .kernel_count = sizeof(kKernels) / sizeof(kKernels[0]),
      .kernel_size = sizeof(TenonKernelDef),
  };
  return host_abi_version >= TENON_ABI_VERSION ? &kProvider : NULL;
}
