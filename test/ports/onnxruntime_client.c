// A Windows program that is written for ONNX Runtime. It runs a model from x to y on three numbers.
// Usage: onnxruntime_client MODEL

#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

static const OrtApi* api;

static void Check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", api->GetErrorMessage(status));
  exit(1);
}

int wmain(int argc, wchar_t** argv) {  // NOLINT(readability-identifier-naming)
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* environment = NULL;
  OrtSession* session = NULL;
  Check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "client", &environment));
  Check(api->CreateSession(environment, argv[argc - 1], NULL, &session));

  float numbers[] = {-1, 2, 3};
  const int64_t shape[] = {3};
  OrtMemoryInfo* memory = NULL;
  OrtValue* x = NULL;
  OrtValue* y = NULL;
  Check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  Check(api->CreateTensorWithDataAsOrtValue(memory, numbers, sizeof(numbers), shape, 1,
                                            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  const char* names[] = {"x", "y"};
  Check(api->Run(session, NULL, &names[0], (const OrtValue* const*)&x, 1, &names[1], 1, &y));
  float* result = NULL;
  Check(api->GetTensorMutableData(y, (void**)&result));
  printf("%.5s: %g %g %g\n", api->GetBuildInfoString(), result[0], result[1], result[2]);

  api->ReleaseValue(y);
  api->ReleaseValue(x);
  api->ReleaseMemoryInfo(memory);
  api->ReleaseSession(session);
  api->ReleaseEnv(environment);
  return 0;
}
