# The libraries of environment.yml without a compiler, for `pip install` of the sources and for the
# ports. A port takes only headers and protoc from here.
channels: [conda-forge]
dependencies:
  - libabseil=20260526
  - libprotobuf=7.35
  - libhwy=1.4
  - pcre2
  - libmd
  - miniz
  - xxhash
  - nlohmann_json=3.12
  - cli11=2
  - onnx=1.22
  - python=3.11
  - pip
