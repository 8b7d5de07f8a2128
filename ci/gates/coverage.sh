#!/usr/bin/env bash
# coverage.sh [CAMPAIGN] reports how much of the runtime and the kernels a campaign's corpus covers.
# Use `make coverage`, which sets up the paths and makes the build first.
set -euo pipefail
corpus=${1:-campaign}/corpus
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$root/build/coverage
[[ -d $corpus ]] || { echo "$corpus is missing; run \`temper fuzz\` first." >&2; exit 2; }

rm -rf "$build/profiles" "$build/html"
export LLVM_PROFILE_FILE=$build/profiles/%4m.profraw
programs=("$build/bin/temper_replay")
for folder in "$corpus"/*/; do
  fuzzer=$build/bin/fuzz_$(basename "$folder")
  if [[ $fuzzer == */fuzz_python || $fuzzer == */fuzz_c_api ]]; then
    echo "Skipped $folder, since the coverage build has no bindings." >&2
    continue
  fi
  programs+=(-object "$fuzzer")
  # Highway compiles a function once for each instruction set. Only the copy for the oldest set has
  # counters, because a system header includes the other copies. So the corpus runs on that set too.
  for isa in ALL SSE41; do
    find "$folder" -type f ! -name '*.partial*' -print0 |
      ONEDNN_MAX_CPU_ISA=$isa xargs -0 --no-run-if-empty -n 200 -P "$(nproc)" "$fuzzer" \
        -exact_artifact_path=/dev/null >"$build/replay.log" 2>&1 ||
      { echo "An entry of $folder fails with $isa; see $build/replay.log." >&2; exit 1; }
  done
done

llvm-profdata merge -sparse -o "$build/corpus.profdata" "$build"/profiles/*.profraw
flags=(-instr-profile "$build/corpus.profdata" -compilation-dir "$root" "${programs[@]}"
  -ignore-filename-regex '_gen\.cc$|/testing/' -sources "$root/runtime" "$root/kernels")
llvm-cov show -format html -show-branches count -output-dir "$build/html" "${flags[@]}"
llvm-cov report -show-region-summary=false "${flags[@]}"
echo "Line by line: $build/html/index.html"
