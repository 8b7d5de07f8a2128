"""Collects the license texts of the conda packages from which a bundle takes libraries."""

import json
import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any


def _texts_of(package: dict[str, Any], toolchain: Path) -> dict[Path, Path]:
    """Returns the files with a package's license, by the relative names that their copies get."""
    # GCC's packages install their texts. Others have them only in the installer's cache, from which
    # ci/hosts/install_packages.py copies them.
    installed = [
        toolchain / file for file in package["files"] if file.startswith("share/licenses/")
    ]
    texts = {Path(file.name): file for file in installed}
    folders = [toolchain / "share" / "licenses" / package["name"]]
    if cached := package.get("extracted_package_dir"):
        folders.append(Path(cached, "info", "licenses"))
    for folder in folders:
        texts |= {file.relative_to(folder): file for file in folder.rglob("*")}
    return {name: file for name, file in texts.items() if file.is_file()}


def copy_licenses(libraries: Collection[Path], toolchain: Path, into: Path) -> None:
    """Fills `into` with a folder for each package that owns one of `libraries`, and with a list."""
    wanted = {str(library.relative_to(toolchain)) for library in libraries}
    lines = [
        "The bundled libraries come from these packages of conda-forge, with renamed symbols.",
        "",
    ]
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if wanted.isdisjoint(package["files"]):
            continue
        lines.append(" | ".join(package.get(key) or "" for key in ("name", "version", "license")))
        texts = _texts_of(package, toolchain)
        if not texts:
            print(
                f"warning: the license text of {package['name']} is missing; before you distribute "
                f"this build, remove {toolchain} and build again",
                file=sys.stderr,
            )
        for name, source in texts.items():
            copy = into / package["name"] / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    into.mkdir(parents=True, exist_ok=True)
    (into / "PACKAGES.txt").write_text("\n".join(lines) + "\n")
