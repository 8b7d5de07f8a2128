#!/usr/bin/env bash
# nightly.sh FOLDER [FLAG]... continues the campaign in FOLDER, and writes its report. The flags
# are those of `temper fuzz`, and so is the exit status.
set -euo pipefail
root=$(dirname "$0")/..
folder=${1:?usage: nightly.sh FOLDER [FLAG]...}
shift

make -C "$root" harness
temper=$root/build/release/bin/temper
"$temper" doctor
status=0
"$temper" fuzz --dir "$folder" --onnx-tests "$(make -s -C "$root" node-tests)" "$@" || status=$?
"$root/ci/gates/report.sh" "$folder" "$@"
exit "$status"
