// A provider as other versions of provider.h would lay it out, which the variable VINTAGE chooses.
// Whatever follows a short struct, and the extra fields of a long one, are bytes that would crash.

#include <stdlib.h>
#include <string.h>
#include <tenon/provider.h>

enum { kCount = 2, kExtra = 24 };

static TenonError* Run(const void* state, const TenonCall* call) {
  const TenonTensor* input = call->node->inputs.items[0];
  const float* x = input->data;
  float* y = call->node->outputs.items[0]->data;
  for (int64_t i = 0; i < input->dims[0]; ++i) y[i] = (state != NULL || x[i] < 0) ? -x[i] : x[i];
  return NULL;
}

static TenonError* Prepare(const void* user, const TenonCall* call, TenonKernel* kernel) {
  (void)call;
  kernel->state = (void*)user;
  kernel->run = Run;
  return NULL;
}

static const TenonKernelDef kKernels[kCount] = {
    {.op = "Abs", .last_opset = 27, .types = 1 << TENON_FLOAT32, .prepare = Prepare},
    {.op = "Neg", .last_opset = 27, .types = 1 << TENON_FLOAT32, .user = "", .prepare = Prepare},
};

static int Is(const char* vintage) {
  const char* chosen = getenv("VINTAGE");
  return chosen != NULL && strcmp(chosen, vintage) == 0;
}

const TenonProviderDef* TenonProviderEntry(uint32_t host_abi_version) {
  static TenonKernelDef kernels[2 * kCount];
  static TenonProviderDef provider[2];
  memset(kernels, 0xff, sizeof(kernels));
  memset(provider, 0xff, sizeof(provider));
  const TenonProviderDef whole = {
      .size =
          Is("shorter") ? offsetof(TenonProviderDef, version) : sizeof(TenonProviderDef) + kExtra,
      .abi_version = host_abi_version + Is("newer"),
      .name = Is("nameless") ? NULL : "vintage",
      .kernels = kernels,
      .kernel_count = kCount,
      .kernel_size = Is("sizeless")  ? 0
                     : Is("shorter") ? offsetof(TenonKernelDef, infer)
                                     : sizeof(TenonKernelDef) + kExtra,
  };
  memcpy(provider, &whole, Is("shorter") ? whole.size : sizeof(whole));
  for (size_t i = 0; i < kCount; ++i) {
    memcpy((char*)kernels + i * whole.kernel_size, &kKernels[i],
           Is("shorter") ? whole.kernel_size : sizeof(TenonKernelDef));
  }
  return Is("declining") ? NULL : provider;
}
