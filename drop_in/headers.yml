# ONNX Runtime's headers, for drop_in/, and its library, which the tests compare with. They have an
# environment of their own, so that no other part of the build can find that library by accident.
channels: [conda-forge]
dependencies:
  - onnxruntime-cpp 1.24.* *_cpu
