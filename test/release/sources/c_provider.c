// The minimal provider in plain C.

#include <tenon/provider.h>

static TenonError* Relu(const void* state, const TenonCall* call) {
  (void)state;
  const TenonTensor* input = call->node->inputs.items[0];
  const float* x = input->data;
  float* y = call->node->outputs.items[0]->data;
  int64_t count = 1;
  for (int64_t axis = 0; axis < input->rank; ++axis) count *= input->dims[axis];
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];
  return NULL;
}

static TenonError* PrepareRelu(const void* user, const TenonCall* call, TenonKernel* kernel) {
  (void)user;
  (void)call;
  kernel->run = Relu;
  return NULL;
}

static const TenonKernelDef kKernels[] = {
    {.op = "Relu",
     .first_opset = 6,
     .last_opset = 27,
     .types = 1 << TENON_FLOAT32,
     .prepare = PrepareRelu},
};

const TenonProviderDef* TenonProviderEntry(uint32_t host_abi_version) {
  static const TenonProviderDef kProvider = {
      .size = sizeof(TenonProviderDef),
      .abi_version = TENON_ABI_VERSION,
      .name = "plain_c",
      .kernels = kKernels,
      .kernel_count = sizeof(kKernels) / sizeof(kKernels[0]),
      .kernel_size = sizeof(TenonKernelDef),
  };
  return host_abi_version >= TENON_ABI_VERSION ? &kProvider : NULL;
}
