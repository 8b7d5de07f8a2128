#!/usr/bin/env bash
# submit.sh SHARDS FOLDER [FLAG]... runs a campaign as a Slurm array job, waits for it, and writes one
# report. The flags are those of `temper fuzz`, and the status is the worst of the shards'. The nodes
# must see the checkout, its toolchain and FOLDER. Slurm reads SBATCH_PARTITION and the like.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
usage="usage: submit.sh SHARDS FOLDER [FLAG]..."
shards=${1:?$usage}
folder=$(realpath -m "${2:?$usage}")
shift 2
temper=$here/../../build/release/bin/temper

mkdir -p "$folder/logs"
status=0
sbatch --wait --array "1-$shards" --chdir "$PWD" --output "$folder/logs/%A-%a.txt" \
  "$here/shard.sbatch" "$temper" "$folder" "$@" || status=$?
"$here/../gates/report.sh" "$folder" "$@"
exit "$status"
