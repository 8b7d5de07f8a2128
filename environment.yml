# The toolchain, but for clang-tidy. The Makefile installs it into the user's cache folder.
name: temper
channels:
  - conda-forge
dependencies:
  - clangxx=21.1.8
  - compiler-rt=21.1.8
  - clang-format=21.1.8
  - llvm-tools=21.1.8
  - lld=21.1.8
  - cmake=4
  - ninja
  - ccache
  - onednn=3.13.4=threadpool*
  - libabseil=20260526
  - libprotobuf=7.35.1
  - libonnx=1.22.0
  - onnx=1.22.0
  - gtest=1.17
  - gmock=1.17
  - benchmark=1.9.5
  - libhwy=1.4
  - cli11=2.7
  - nlohmann_json=3.12
  - tomlplusplus=3.3
  - inja=3.5
  - indicators=2.3
  - magic_enum=0.9
  - zlib
  - safetensors
  - onnxruntime-cpp=1.24.2=*cpu
  - ruff
  - mypy
  - shellcheck
  - actionlint
