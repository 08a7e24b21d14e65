// The session API from C99. Usage: c_api_test digits.onnx

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

static void Expect(int condition, int line) {
  if (condition) return;
  fprintf(stderr, "the check on line %d failed\n", line);
  exit(1);
}
#define EXPECT(condition) Expect(condition, __LINE__)

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  TenonSession* session = NULL;
  TenonError* error = TenonSessionOpen("absent.onnx", NULL, &session);
  EXPECT(error != NULL && session == NULL && TenonErrorCode(error) == TENON_FILE_ERROR);
  EXPECT(strstr(TenonErrorMessage(error), "absent.onnx") != NULL);
  TenonErrorRelease(error);

  // As a program built against an older, shorter struct would pass it.
  const TenonSessionOptions options = {.size = offsetof(TenonSessionOptions, threads),
                                       .threads = -1};
  EXPECT(TenonSessionOpen(argv[1], &options, &session) == NULL);
  EXPECT(TenonSessionInput(session, 0)->rank == 3 && TenonSessionInput(session, 1) == NULL);

  float pixels[8][8] = {{0}};
  for (int row = 0; row < 8; ++row) pixels[row][3] = pixels[row][4] = 16;
  const int64_t dims[] = {1, 8, 8};
  TenonInput input = {.name = TenonSessionInput(session, 0)->name};
  TenonOutput output = {.name = TenonSessionOutput(session, 0)->name};
  EXPECT(TenonValueWrap(TENON_FLOAT32, 3, dims, pixels, &input.value) == NULL);
  EXPECT(TenonSessionRun(session, &input, 1, &output, 1, NULL) == NULL);
  TenonSessionRelease(session);

  const TenonTensor* probabilities = TenonValueTensor(output.value);
  EXPECT(probabilities->rank == 2 && probabilities->dims[1] == 10);
  EXPECT(((const float*)probabilities->data)[1] > 0.9F);
  TenonValueRelease(input.value);
  TenonValueRelease(output.value);
  return 0;
}
