#!/usr/bin/env bash
# Packs what run.sh needs into build/temper-gpu.tar.xz. `make gpu-bundle` builds the programs first.
set -euo pipefail
cd "$(dirname "$0")/../../.."
toolchain=${CMAKE_PREFIX_PATH:?run it through make gpu-bundle}
archive=build/temper-gpu.tar.xz
max_bytes=$((50 << 20))
[[ -e build/release/bin/lib/libtemper_cuda.so ]] ||
  { echo "This build has no CUDA back end; see docs/gpu.md." >&2; exit 2; }

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
out=$staging/temper-gpu
mkdir -p "$out"/{lib,release/bin,asan/bin,benchmarks,cases,onnx/inexact}
programs=(release/bin/{temper,temper_tests,gpu_benchmark} asan/bin/fuzz_{graph,threading,teardown,memory,training}
  release/bin/temper_replay asan/bin/temper_{replay,replay.so,host})
for program in "${programs[@]}"; do
  llvm-strip --strip-all "build/$program" -o "$out/$program"
done
ci/hosts/toolchain_libraries.sh "$toolchain" "${programs[@]/#/build/}" |
  while read -r library; do llvm-strip --strip-all "$library" -o "$out/lib/${library##*/}"; done
cp build/release/bin/lib/libtemper_cuda.so "$out/lib"
ln -s ../../lib "$out/release/bin/lib"
ln -s ../../lib "$out/asan/bin/lib"
cp ci/hosts/gpu/{run,find_libraries,pack_results}.sh "$out"
cp -r "$toolchain"/lib/python3.*[0-9][0-9]/site-packages/onnx/backend/test/data/{node,light} "$out/onnx"
mv "$out"/onnx/node/test_dft_inverse{,_opset19} "$out/onnx/inexact"
cp benchmarks/gpu_{comparison,models}.py "$out/benchmarks"
# Injected faults and a device of a stated size need the simulator.
grep -lZ simgpu repro/cases/*.toml | xargs -0 grep -LZE '^faults|device_memory' | xargs -0 cp -t "$out/cases"

# The programs share most of their code, which a dictionary of this size finds.
tar -C "$staging" --sort=name -c temper-gpu | xz -T1 --lzma2=preset=2,dict=96MiB,mode=normal,nice=64,depth=16 >"$archive"
bytes=$(stat -c %s "$archive")
((bytes < max_bytes)) ||
  { echo "$archive has $((bytes >> 20)) MiB; the limit is $((max_bytes >> 20))." >&2; exit 1; }
echo "$archive: $((bytes >> 20)) MiB. On the GPU's machine: tar xf ${archive##*/} && temper-gpu/run.sh"
