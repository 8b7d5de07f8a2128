#!/usr/bin/env bash
# Runs every static check. Use `make lint`, which sets up the paths and makes the builds first.
set -euo pipefail
cd "$(dirname "$0")/../.."

git ls-files -z --cached --others --exclude-standard '*.cc' '*.h' |
  xargs -0 clang-format --dry-run --Werror
ruff check bindings ci fuzz repro tests benchmarks
ruff format --check bindings ci fuzz repro tests benchmarks
MYPYPATH=ci mypy --strict --explicit-package-bases ci
MYPYPATH=bindings/python mypy --strict --ignore-missing-imports benchmarks
# The plug-in's types need pytest, which is among the bindings' tools.
PYTHONPATH=$TEMPER_BINDINGS_PACKAGES \
  mypy --strict --ignore-missing-imports bindings fuzz/targets/bindings repro/triage
shellcheck .ci/run .ci/nightly .ci/parts.sh ci/*.sh ci/*/*.sh ci/*/*/*.sh benchmarks/*.sh ci/slurm/shard.sbatch
actionlint .github/workflows/*.yml ci/templates/github/*.yml
python ci/layers.py
python ci/lint/promises.py
python ci/lint/thresholds.py
python ci/defects/planted.py apply
git apply --check tests/scenarios/*.patch
python ci/lint/tidy.py
