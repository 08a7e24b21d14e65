# Emscripten's package insists on an older Binaryen, which lacks options that Emscripten passes.
channels: [conda-forge]
dependencies:
  - binaryen=121
