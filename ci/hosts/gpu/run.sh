#!/usr/bin/env bash
# shellcheck disable=SC2329  # The steps are called by name.
set -uo pipefail

# The most telling steps come first. Each has a share of the time, and also gets what those before it
# have left over.
all_steps=(tests onnx benchmarks pytorch operators cases compute-sanitizer fuzz)
declare -A shares=([tests]=3 [onnx]=2 [benchmarks]=3 [pytorch]=14 [operators]=5 [cases]=4 [compute-sanitizer]=4
  [fuzz]=8)
# It leaves time to unpack the bundle and to pack the results, within 8 minutes.
seconds=${TEMPER_GPU_SECONDS:-430}
readonly skipped=77

usage() {
  cat <<EOF
Usage: run.sh [cuda|simgpu] [STEP...]
Tests, times and fuzzes Temper's GPU back end. simgpu rehearses that with no hardware.
  STEP                 any of: ${all_steps[*]}; all by default
  OUT                  the folder that gets the archive of results; results/ in the bundle by default
  TEMPER_GPU_SECONDS   the time for all steps together; 430 by default
Exit status: 0 if all that ran passed, 1 if not, 2 for bad usage, $skipped with no GPU or if no step could run.
EOF
}

device=cuda
steps=()
for argument in "$@"; do
  if [[ $argument == cuda || $argument == simgpu ]]; then
    device=$argument
  elif [[ $argument == -h || $argument == --help ]]; then
    usage
    exit 0
  elif [[ -n $argument && -n ${shares[$argument]-} ]]; then
    steps+=("$argument")
  else
    { echo "There is no device or step '$argument'."; usage; } >&2
    exit 2
  fi
done
((${#steps[@]} > 0)) || steps=("${all_steps[@]}")
[[ $seconds =~ ^[1-9][0-9]*$ ]] ||
  { echo "TEMPER_GPU_SECONDS is '$seconds'; expected a whole number of seconds." >&2; exit 2; }

here=$(dirname "$(realpath "$0")")
out=$(realpath -m "${OUT:-$here/results}")
archive=$out/temper-gpu-results-$(date -u +%Y%m%d-%H%M%S)-$$.tar.gz
mkdir -p "$out" && work=$(mktemp -d) && cd "$here" || exit 1
temper=release/bin/temper
running=""

report() { printf '%-8s %s\n' "$1" "$2" | tee -a "$work/summary.txt"; }

# Ends every process of the running step.
stop_step() {
  [[ -n $running ]] || return 0
  kill -TERM -- "-$running" 2>/dev/null
  for _ in {1..30}; do
    kill -0 -- "-$running" 2>/dev/null || break
    sleep 0.1
  done
  kill -KILL -- "-$running" 2>/dev/null
  running=""
}

finish() {
  trap '' HUP INT TERM
  stop_step
  ./pack_results.sh "$work" "$archive" || { echo "The results could not be packed, and are in $work."; exit 1; }
  rm -rf "$work"
  echo "The results are in $archive."
}
trap finish EXIT
trap 'report STOPPED "by a signal"; exit 1' HUP INT TERM

# run_limited NAME SECONDS runs that step into its log, and gives its status, or 124 if time ran out.
run_limited() {
  local end=$((SECONDS + $2)) status=124
  set -m # The step gets a process group of its own.
  LD_LIBRARY_PATH=$library_path "step_${1//-/_}" "$2" </dev/null >"$work/$1.log" 2>&1 &
  running=$!
  set +m
  while kill -0 "$running" 2>/dev/null && ((SECONDS < end)); do sleep 0.1; done
  if ! kill -0 "$running" 2>/dev/null; then
    wait "$running"
    status=$?
  fi
  stop_step
  return "$status"
}

# Whether anything but Temper itself says that this machine has an NVIDIA GPU.
has_gpu() {
  compgen -G '/dev/nvidia[0-9]*' >/dev/null && return
  command -v nvidia-smi >/dev/null && ! grep -q 'No devices were found' "$work/nvidia-smi.log"
}

# run_tests FILTER PROCESSES [WRAPPER...]. The device has started, so a skipped test is a failure.
run_tests() {
  local shard status=0 processes=() logs
  logs=$(mktemp -d "$work/shards.XXXX")
  for ((shard = 0; shard < $2; ++shard)); do
    GTEST_TOTAL_SHARDS=$2 GTEST_SHARD_INDEX=$shard "${@:3}" release/bin/temper_tests \
      "--gtest_filter=$1" >"$logs/$shard.log" 2>&1 &
    processes+=($!)
  done
  for shard in "${processes[@]}"; do wait "$shard" || status=1; done
  cat "$logs"/*.log
  if grep -qF '[  SKIPPED ]' "$logs"/*.log || ! grep -qF '[       OK ]' "$logs"/*.log; then
    echo "Some tests were skipped, or none passed."
    status=1
  fi
  rm -r "$logs"
  return "$status"
}

step_device() { "$temper" check onnx/node/test_relu --device "$device"; }

# Every test on the device: kernels, gradients and the trainer. The next step stands for conformance.
step_tests() { run_tests "*/$device-GpuConformance.*" 4; }

# The files of the inverse DFT store 1.9e-7 where the exact result is 0.
step_onnx() {
  "$temper" check onnx/node --device "$device" &&
    "$temper" check onnx/inexact --device "$device" --atol 1e-6
}

# Every model on the device first, and then on the CPU.
step_benchmarks() {
  local models=(onnx/light/*.onnx) runs=20 model where status=0
  [[ $device == cuda ]] || models=(onnx/light/light_shufflenet.onnx) runs=1
  for where in "$device" cpu; do
    for model in "${models[@]}"; do
      echo "$model on $where"
      "$temper" bench "$model" --device "$where" --runs "$runs" || status=1
    done
  done
  return "$status"
}

step_pytorch() {
  if ! python3 -c 'import torch, torchvision, onnx'; then
    echo "It needs torch, torchvision and onnx in python3."
    return "$skipped"
  fi
  local models status=0
  models=$(mktemp -d)
  python3 benchmarks/gpu_comparison.py "$device" release/bin/gpu_benchmark "$models" || status=1
  rm -r "$models"
  return "$status"
}

step_operators() { run_tests "GeneratedGpuNodes.*_$device" 8; }

step_cases() {
  local case
  mkdir -p "$work/cases"
  for case in cases/*.toml; do sed "s/simgpu/$device/g" "$case" >"$work/$case"; done
  "$temper" replay "$work"/cases/*.toml --schedules 1
}

step_compute_sanitizer() {
  local tool=(compute-sanitizer --error-exitcode 1 --report-api-errors no)
  if [[ $device != cuda ]] || ! command -v "${tool[0]}" >/dev/null; then
    echo "It needs that program and a real GPU."
    return "$skipped"
  fi
  # Some sandboxes keep it from the GPU.
  if [[ $("${tool[@]}" "$temper" check onnx/node/test_relu --device cuda 2>&1) == *"Device not supported"* ]]; then
    echo "It says 'Device not supported'."
    return "$skipped"
  fi
  run_tests "*/cuda-GpuConformance.*" 4 "${tool[@]}"
}

# Half of the time is for starting the fuzzers and for filing what they find.
step_fuzz() {
  local hardware=()
  [[ $device != cuda ]] || { hardware=(--device cuda); export TEMPER_FUZZ_CUDA=1; }
  "$temper" fuzz graph threading teardown memory training "${hardware[@]}" --sanitizer asan \
    --time "$((($1 + 1) / 2))s" --minimize-time 5s --dir "$work/campaign"
}

# The bundle's libraries come first, and then the user's choice. An empty entry would mean the current folder.
library_path=$({ echo "$here/lib"; tr : '\n' <<<"${LD_LIBRARY_PATH-}"; ./find_libraries.sh; } | grep '^/' | paste -sd:)
echo "On $device, with LD_LIBRARY_PATH=$library_path" | tee "$work/summary.txt"
[[ $device != cuda ]] || timeout -k 2 15 nvidia-smi >"$work/nvidia-smi.log" 2>&1

if ! run_limited device $((seconds / 4 + 2)); then
  cat "$work/device.log"
  if [[ $device == cuda ]] && grep -q 'CUDA is not available' "$work/device.log" && ! has_gpu; then
    for name in "${steps[@]}"; do report SKIPPED "$name: there is no GPU"; done
    exit "$skipped"
  fi
  report FAILED "device: Temper cannot run one Relu there; see device.log"
  for name in "${steps[@]}"; do report "NOT RUN" "$name"; done
  exit 1
fi

status=$skipped
all_shares=0
for name in "${steps[@]}"; do all_shares=$((all_shares + shares[$name])); done
later_shares=$all_shares start=$SECONDS
for name in "${steps[@]}"; do
  later_shares=$((later_shares - shares[$name])) began=$SECONDS
  limit=$((seconds - (seconds - start) * later_shares / all_shares - began))
  result=124
  if ((limit > 0)); then
    run_limited "$name" "$limit"
    result=$?
  fi
  case $result in
    0)
      report passed "$name, in $((SECONDS - began)) s"
      ((status == 1)) || status=0
      ;;
    "$skipped") report SKIPPED "$name: $(tail -n 1 "$work/$name.log")" ;;
    124)
      report TIMEOUT "$name, after $((SECONDS - began)) s; \`run.sh $name\` gives it all the time"
      status=1
      ;;
    *)
      report FAILED "$name: see $name.log"
      tail -n 10 "$work/$name.log" | cut -c 1-200
      status=1
      ;;
  esac
  # So that a run that is killed leaves its results so far.
  ./pack_results.sh "$work" "$archive"
done
exit "$status"
