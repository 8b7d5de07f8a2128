"""The project's C++ files and what they include."""

import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = [
    "runtime",
    "kernels",
    "sanitizers",
    "repro",
    "fuzz",
    "cli",
    "tests",
    "benchmarks",
    "examples",
]


def cpp_files() -> list[str]:
    """Paths from the root."""
    found = (path for layer in LAYERS for path in (ROOT / layer).rglob("*"))
    return sorted(str(path.relative_to(ROOT)) for path in found if path.suffix in (".cc", ".h"))


@cache
def includes(file: str) -> list[str]:
    return re.findall(r'^#include ["<](.+?)[">]', (ROOT / file).read_text(), re.MULTILINE)


def own_includes(file: str) -> list[str]:
    return [name for name in includes(file) if name.split("/")[0] in LAYERS]
