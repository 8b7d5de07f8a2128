"""pip's entry point: scikit-build-core, with the toolchain that the Makefile installs."""

import os
import subprocess
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import build_sdist, prepare_metadata_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]


def _enter_toolchain() -> dict[str, str]:
    """Installs the compiler and the libraries if need be. Returns the settings that name them."""
    command = ["make", "--silent", "--no-print-directory"]
    subprocess.run([*command, "toolchain", "wheel-tools"], check=True)
    listed = subprocess.check_output([*command, "wheel-environment"], text=True)
    path, prefix, sloppiness, tools, adapters = listed.splitlines()
    os.environ.update(PATH=path, CMAKE_PREFIX_PATH=prefix, CCACHE_SLOPPINESS=sloppiness)
    return {
        "cmake.define.TEMPER_BINDINGS_TOOLS": tools,
        "cmake.define.TEMPER_ADAPTER_TOOLS": adapters,
    }


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings = _enter_toolchain() | (config_settings or {})
    name: str = build.build_wheel(wheel_directory, settings, metadata_directory)
    return name
