"""The project's C++ files, what they include, and how they are compiled."""

import json
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = [
    "runtime",
    "kernels",
    "bindings",
    "adapters",
    "sanitizers",
    "repro",
    "fuzz",
    "cli",
    "tests",
    "benchmarks",
    "examples",
]


def cpp_files() -> list[str]:
    """Returns the path of each source file and header, relative to the project's root."""
    found = (path for layer in LAYERS for path in (ROOT / layer).rglob("*"))
    return sorted(str(path.relative_to(ROOT)) for path in found if path.suffix in (".cc", ".h"))


@cache
def includes(file: str) -> list[str]:
    return re.findall(r'^#include ["<](.+?)[">]', (ROOT / file).read_text(), re.MULTILINE)


def own_includes(file: str) -> list[str]:
    return [name for name in includes(file) if name.split("/")[0] in LAYERS]


@cache
def reached_files(file: str) -> frozenset[str]:
    """Returns the file, and each of the project's files that it includes, directly or not."""
    reached, pending = {file}, [file]
    while pending:
        found = set(own_includes(pending.pop())) - reached
        reached |= found
        pending += [name for name in found if (ROOT / name).exists()]
    return frozenset(reached)


@cache
def compile_commands(build: str) -> dict[str, str]:
    """Maps each source file to its command. The files of one unity batch share a command."""
    commands = {}
    for entry in json.loads((ROOT / "build" / build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        if unit.parent.name == "Unity":
            for name in re.findall(r'^#include "(.+)"', unit.read_text(), re.MULTILINE):
                commands[name] = entry["command"]
        elif unit.is_relative_to(ROOT):
            commands[str(unit.relative_to(ROOT))] = entry["command"]
    return commands
