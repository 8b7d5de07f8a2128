#!/usr/bin/env bash
# upgrade.sh COMMIT [ARGUMENT]... replays the regression cases on COMMIT and on this checkout, each
# with its own libraries. Further corpora and flags go to `temper compare`, whose status it returns.
set -euo pipefail
root=$(dirname "$0")/..
commit=${1:?usage: upgrade.sh COMMIT [ARGUMENT]...}
shift

"$root/ci/gates/build_commit.sh" "$commit" temper_replay release
make -C "$root" release TARGETS="temper temper_replay" >&2
"$root/build/release/bin/temper" compare "$root/build/base/build/release" "$root/build/release" \
  "$root/repro/cases" "$@"
