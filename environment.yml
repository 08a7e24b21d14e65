# What Tenon is built and tested with. tools/dev creates this environment on demand.
channels: [conda-forge]
dependencies:
  # Toolchain. What g++ 12 builds loads with the libstdc++ of Debian 12 and Ubuntu 22.04.
  - gxx_linux-64=12
  - sysroot_linux-64=2.28
  - cmake>=3.28
  - ninja
  - ccache
  - patchelf  # see providers/dnnl/Portable.cmake
  # Libraries
  - libabseil=20260526
  - libprotobuf=7.35  # for upb and its generators
  - libhwy=1.4
  - pcre2
  - libmd  # SHA-256, for the compile cache
  - miniz  # reads .npz files
  - xxhash  # the checksum of a saved plan
  - nlohmann_json=3.12
  - cli11=2
  - onednn 3.13.* threadpool*  # runs on the session's threads, not on OpenMP's
  - openblas
  - ocl-icd
  - opencl-headers
  - onnx=1.22  # onnx-ml.proto and the backend test cases
  # Python binding
  - python=3.11
  - pip
  - numpy
  - nanobind
  - scikit-build-core
  # Tests and checks
  - gtest=1.18
  - pytest
  - scipy
  - pocl-cpu=7  # an OpenCL device on machines without a GPU
  - pkg-config
  - clang-tools=22
  - clang-22  # clang-tidy needs its built-in headers
  - ruff=0.16
  - mypy=2.3
