name: Toolchain
description: Restores the toolchain and the compiler's cache
runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ~/.cache/temper
        key: toolchain-${{ hashFiles('environment.yml') }}
    - uses: actions/cache@v4
      with:
        path: ~/.cache/ccache
        key: ccache-${{ github.workflow }}-${{ github.job }}-${{ github.sha }}
        restore-keys: ccache-
