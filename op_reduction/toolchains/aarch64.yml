# The libraries of an aarch64 build. They are installed twice: for aarch64, and for this machine,
# whose protoc must have the version of the upb runtime.
channels: [conda-forge]
dependencies:
  - libprotobuf=6.33.5
  - libhwy=1.3
  - pcre2
