# What the bindings need beside the toolchain. The Makefile installs it into a folder of its own, and
# only for targets that build the bindings. The toolchain's Python imports pytest from there, so the
# two versions of Python must agree.
name: temper-bindings
channels:
  - conda-forge
dependencies:
  - python=3.11
  - nanobind=2.12
  - dlpack=1.3
  - patchelf>=0.18
  - pytest
