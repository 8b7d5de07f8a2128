"""Gives installed binaries private copies of the toolchain's libraries.

The process that loads Temper may have another libstdc++, protobuf, Abseil, ONNX or oneDNN, even in
the loader's global scope. A new file name does not keep two copies apart, since the loader binds
symbols by their names alone. So each copy gets a new file name, and each of its symbols a prefix.

libgcc_s stays the system's, because all code in a process must share one unwinder.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from licenses import copy_licenses


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(binaries: list[Path]) -> dict[str, Path]:
    """Returns all libraries that the binaries load, by the names under which they are needed."""
    # The user's LD_LIBRARY_PATH must not put other libraries in the place of the toolchain's.
    ldd = ["env", "-u", "LD_LIBRARY_PATH", "-u", "LD_PRELOAD", "ldd"]
    listed = "".join(output_of(*ldd, binary) for binary in binaries)
    if missing := re.findall(r"(\S+) => not found", listed):
        raise SystemExit(f"the loader cannot find {', '.join(missing)}")
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(0x", listed)}


def symbols_of(libraries: list[Path], toolchain: Path) -> set[str]:
    """Returns the names that the libraries define. The names of versions, of type A, stay out."""
    listed = output_of(toolchain / "bin" / "llvm-nm", "--dynamic", "--defined-only", *libraries)
    defined = set(re.findall(r"^[0-9a-f]+ [^A] ([^@\n]+)", listed, re.MULTILINE))
    return defined - {"_init", "_fini", "_end", "_edata", "__bss_start"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolchain", type=Path, required=True)
    parser.add_argument("--patchelf", type=Path, required=True)
    parser.add_argument("--name", required=True, help="tells this bundle from Temper's others")
    parser.add_argument("--into", type=Path, required=True, help="the folder for the libraries")
    parser.add_argument("--search", action="append", default=[], help="a folder for dlopen")
    parser.add_argument(
        "--redirect",
        nargs=3,
        action="append",
        default=[],
        metavar=("LIBRARY", "FUNCTION", "REPLACEMENT"),
        help="makes one library call a function of the binaries in place of the system's",
    )
    parser.add_argument("binaries", type=Path, nargs="+", help="they are changed in place")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    toolchain = arguments.toolchain.resolve()
    needed = libraries_of(arguments.binaries)
    bundled = {
        name: path
        for name, path in needed.items()
        if path.is_relative_to(toolchain) and not name.startswith("libgcc_s.")
    }
    # Two bundles in one process share their libraries only if those are the same.
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(bundled.values())))
    prefix = f"temper_{arguments.name}{digest.hexdigest()[:6]}_"
    new_names = {name: f"lib{prefix}{name.removeprefix('lib')}" for name in bundled}
    # libstdc++ defines a few of libm's functions too, and those must keep their names.
    system = [path for name, path in needed.items() if name not in bundled]
    symbols = symbols_of(list(bundled.values()), toolchain) - symbols_of(system, toolchain)
    renames = {symbol: prefix + symbol for symbol in sorted(symbols)}

    def edit(file: Path, further_renames: dict[str, str], search: list[str], *flags: str) -> None:
        # Stripping comes first, since it does not understand what patchelf writes.
        output_of(toolchain / "bin" / "llvm-strip", "--strip-debug", file)
        for symbol in further_renames:
            output_of(arguments.patchelf, "--clear-symbol-version", symbol, file)
        with tempfile.NamedTemporaryFile("w") as table:
            table.writelines(f"{old} {new}\n" for old, new in (renames | further_renames).items())
            table.flush()
            output_of(arguments.patchelf, "--rename-dynamic-symbols", table.name, file)
        edits = [word for pair in new_names.items() for word in ("--replace-needed", *pair)]
        output_of(arguments.patchelf, *edits, file)
        folders = [f"$ORIGIN/{os.path.relpath(arguments.into, file.parent)}", *search]
        output_of(arguments.patchelf, "--set-rpath", ":".join(folders), *flags, file)

    arguments.into.mkdir(parents=True, exist_ok=True)
    for name, source in bundled.items():
        copy = arguments.into / new_names[name]
        copy.unlink(missing_ok=True)  # A running program may have mapped the old file.
        shutil.copy(source, copy)
        redirected = {old: new for stem, old, new in arguments.redirect if name.startswith(stem)}
        edit(copy, redirected, [], "--set-soname", copy.name)
    for binary in arguments.binaries:
        edit(binary, {}, arguments.search)
    copy_licenses(bundled.values(), toolchain, arguments.into / "licenses")


if __name__ == "__main__":
    main()
