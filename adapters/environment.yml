# The libraries behind `temper serve`, training across processes, and data in tables. The Makefile
# installs them into a folder of their own, and only for the release build. The adapters share a
# process with the toolchain's Abseil and protobuf, so those versions must agree.
name: temper-adapters
channels:
  - conda-forge
dependencies:
  - libabseil=20260526
  - libprotobuf=7.35.1
  - cpp-httplib=0.43
  - libgrpc=1.82
  - libarrow=25
  - libparquet=25
  - libarchive=3.8
