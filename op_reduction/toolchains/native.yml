# What `tenon reduce fetch` downloads: the part of environment.yml that a reduced build needs.
channels: [conda-forge]
dependencies:
  - gxx_linux-64=12
  - sysroot_linux-64=2.28
  - cmake>=3.28
  - ninja
  - patchelf
  - libabseil=20260526
  - libprotobuf=7.35
  - libhwy=1.4
  - pcre2
  - libmd
  - xxhash
  - nlohmann_json=3.12
  - onednn 3.13.* threadpool*
  - openblas
  - ocl-icd
  - opencl-headers
