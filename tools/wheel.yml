# The second Python that wheels are built with, whose wheel serves all later ones, and their check.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - nanobind
  - scikit-build-core
  - auditwheel
