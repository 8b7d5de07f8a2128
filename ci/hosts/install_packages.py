"""Installs packages from conda-forge into a new folder, without root.

It uses micromamba, mamba or conda if one is on the PATH. Otherwise it gets py-rattler, the conda
project's own library, through pip. It runs on the system's Python, before there is a toolchain.
"""

from __future__ import annotations

import argparse
import asyncio
import importlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHANNEL = "conda-forge"
RATTLER = "py-rattler>=0.14,<1"


def packages_in(environment: Path) -> list[str]:
    dependencies = environment.read_text().partition("dependencies:")[2]
    return re.findall(r"^ +- +(\S+)", dependencies, re.MULTILINE)


async def install_with_rattler(prefix: Path, packages: list[str]) -> None:
    rattler = importlib.import_module("rattler")
    # A plain string would go through the strict parser, which refuses NAME=VERSION=BUILD.
    wanted = [rattler.MatchSpec(package) for package in packages]
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([CHANNEL], wanted, virtual_packages=machine)
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


def install(prefix: Path, packages: list[str]) -> None:
    if installer := next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None):
        options = ["--yes", "--quiet", "--override-channels", "--channel", CHANNEL]
        subprocess.run([installer, "create", *options, "--prefix", prefix, *packages], check=True)
        return
    with tempfile.TemporaryDirectory() as library:
        # With --target, pip needs no virtual environment and changes nothing in the system.
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--only-binary=:all:", "--target", library, RATTLER], check=True)
        sys.path.insert(0, library)
        asyncio.run(install_with_rattler(prefix, packages))


def keep_licenses(prefix: Path) -> None:
    """Copies each package's license texts from the installer's cache, which may be cleared."""
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        cached = package.get("extracted_package_dir")
        if cached and (texts := Path(cached, "info", "licenses")).is_dir():
            kept = prefix / "share" / "licenses" / package["name"]
            shutil.copytree(texts, kept, dirs_exist_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the folder to make; it must be absent or empty")
    parser.add_argument("packages", nargs="*", help="such as cmake=4")
    parser.add_argument("--file", type=Path, help="an environment.yml that lists more packages")
    arguments = parser.parse_args()
    prefix = arguments.prefix.absolute()
    if prefix.exists() and any(prefix.iterdir()):
        parser.error(f"{prefix} is not empty")
    packages = arguments.packages + (packages_in(arguments.file) if arguments.file else [])
    print(f"Installing {len(packages)} packages from {CHANNEL} into {prefix}", file=sys.stderr)
    try:
        install(prefix, packages)
    except Exception as error:  # py-rattler's errors share no narrower class.
        print(
            f"The installation failed: {error}\nIt needs to reach {CHANNEL}, and either "
            "micromamba, mamba or conda, or pip and PyPI.",
            file=sys.stderr,
        )
        return 1
    keep_licenses(prefix)
    return 0


if __name__ == "__main__":
    sys.exit(main())
