# For exporting the benchmark's models, together with requirements.txt. The tests never need it.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch-cpu=2.10
  - torchvision
  - timm
  - onnx
  - pip
