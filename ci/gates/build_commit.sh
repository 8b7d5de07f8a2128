#!/usr/bin/env bash
# build_commit.sh COMMIT TARGETS BUILD... builds CMake targets of another commit, with that
# commit's toolchain, under build/base/build. The folder is kept for incremental builds.
set -euo pipefail
cd "$(dirname "$0")/../.."

commit=$(git rev-parse --verify "${1:?which commit?}^{commit}")
targets=$2
shift 2
git init --quiet build/base
git -C build/base fetch --quiet --depth 1 "$PWD" "$commit"
git -C build/base checkout --quiet --force --detach "$commit"
make -C build/base "$@" TARGETS="$targets" >&2
