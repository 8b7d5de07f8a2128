#!/usr/bin/env bash
# Tests, fuzzes and times the GPU back end, from the unpacked bundle. It needs NVIDIA's driver, and the
# libraries of CUDA 13, cuBLAS and cuDNN 9 where the loader finds them.
#   run.sh [cuda|simgpu]    simgpu rehearses the same steps with no hardware
# Logs go to $OUT (results/). Exit status: 0 if all that ran passed, 1 if not, 77 with no GPU.
set -uo pipefail
here=$(realpath "$(dirname "$0")")
device=${1:-cuda}
out=$(realpath -m "${OUT:-$here/results}")
mkdir -p "$out/cases" && cd "$here" || exit 1
temper=release/bin/temper
tests=(release/bin/temper_tests "--gtest_filter=*Kernels.*/$device")
status=0

report() { printf '%-8s %s\n' "$1" "$2" | tee -a "$out/summary.txt"; }

step() {
  if "${@:2}" >"$out/$1.log" 2>&1; then
    report passed "$1"
  else
    report FAILED "$1: see $out/$1.log"
    status=1
  fi
}

# shellcheck disable=SC2329  # `step` calls it.
replay_cases() {
  for case in cases/*.toml; do sed "s/simgpu/$device/g" "$case" >"$out/$case"; done
  "$temper" replay "$out"/cases/*.toml --schedules 1
}

# Each model on the device, and beside it on the CPU.
# shellcheck disable=SC2329  # `step` calls it.
time_models() {
  local models=(onnx/light/*.onnx) runs=20
  [[ $device == cuda ]] || models=(onnx/light/light_shufflenet.onnx) runs=1
  for model in "${models[@]}"; do
    for where in "$device" cpu; do
      echo "$model on $where"
      "$temper" bench "$model" --device "$where" --runs "$runs" | grep '^median' || return
    done
  done
}

: >"$out/summary.txt"
"$temper" check onnx/node/test_relu --device "$device" >"$out/device.log" 2>&1
if [[ $? == 3 ]]; then
  for name in tests onnx cases fuzz compute-sanitizer benchmarks; do report SKIPPED "$name"; done
  cat "$out/device.log"
  exit 77
fi
echo "On $device" | tee -a "$out/summary.txt"
[[ $device != cuda ]] || nvidia-smi -L | tee -a "$out/summary.txt"

step tests "${tests[@]}"
step onnx "$temper" check onnx/node --device "$device"
step cases replay_cases
step fuzz "$temper" fuzz graph threading teardown memory training --sanitizer asan --time 60s --dir "$out/campaign"
if [[ $device == cuda ]] && command -v compute-sanitizer >/dev/null; then
  step compute-sanitizer compute-sanitizer --error-exitcode 1 --report-api-errors no "${tests[@]}"
else
  report SKIPPED "compute-sanitizer: it needs that program and a real GPU"
fi
step benchmarks time_models
cat "$out/benchmarks.log"
exit "$status"
