#!/usr/bin/env bash
# Every static check. `make lint` runs it with the toolchain on PATH and the builds made.
set -euo pipefail
cd "$(dirname "$0")/../.."

git ls-files -z --cached --others --exclude-standard '*.cc' '*.h' |
  xargs -0 clang-format --dry-run --Werror
ruff check ci tests benchmarks
ruff format --check ci tests benchmarks
mypy --strict ci
mypy --strict --ignore-missing-imports benchmarks
shellcheck .ci/run ci/*.sh ci/*/*.sh ci/*/*/*.sh benchmarks/*.sh ci/slurm/shard.sbatch
actionlint
python ci/layers.py
python ci/defects/planted.py apply
python ci/lint/tidy.py
