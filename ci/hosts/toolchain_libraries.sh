#!/usr/bin/env bash
# toolchain_libraries.sh PREFIX PROGRAM... lists the shared libraries that the programs load from PREFIX.
set -euo pipefail
ldd "${@:2}" | sed -nE 's/.* => (.*) \(0x.*/\1/p' | grep -F "$1/" | sort -u
