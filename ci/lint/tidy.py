"""Runs clang-tidy on every source file, or on those named. Clean verdicts are kept by content.

Parsing the standard and Abseil headers takes most of the time, so files that are compiled
alike are checked as one translation unit.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from sources import ROOT, compile_commands, cpp_files, own_includes

CACHE = Path(os.environ.get("TEMPER_TIDY_CACHE", ROOT / "build" / "tidy"))
FILES_PER_BATCH = 30
CLANG_TIDY = os.environ.get("TEMPER_CLANG_TIDY", "clang-tidy")
# clang-tidy is newer than the compiler, and cannot read its precompiled headers.
PRECOMPILED = re.compile(r'-Xclang -include(-pch)? -Xclang ("[^"]*"|\S+)')


@dataclass
class Batch:
    flags: list[str]
    files: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def compile_flags() -> dict[str, list[str]]:
    """By file. Only the fuzz targets need a sanitizer build."""
    flags = {}
    for build in ("asan", "release"):
        for file, command in compile_commands(build).items():
            words = shlex.split(PRECOMPILED.sub("", command))
            flags[file] = words[: words.index("-o")]
    return flags


def verdict_file(file: str, flags: list[str]) -> Path:
    files = [file]
    for reached in files:
        files += [name for name in own_includes(reached) if name not in files]
    digest = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
    for name in [".clang-tidy", "environment.yml", *files]:
        digest.update((ROOT / name).read_bytes())
    return CACHE / digest.hexdigest()


def top_level_names(file: str) -> set[str]:
    """Roughly what a file declares. A name that this misses only costs a second attempt."""
    declaration = r"^(?:(?:struct|class|using) (\w+)|(?!TEST)\w[^(=\n]*?(\w+)(?:\(| =))"
    return {a or b for a, b in re.findall(declaration, (ROOT / file).read_text(), re.MULTILINE)}


def make_batches(files: list[str], flags: dict[str, list[str]]) -> list[Batch]:
    batches: list[Batch] = []
    for file in files:
        names = top_level_names(file)
        for batch in batches:
            has_room = len(batch.files) < FILES_PER_BATCH
            if batch.flags == flags[file] and has_room and batch.names.isdisjoint(names):
                break
        else:
            batches.append(batch := Batch(flags[file]))
        batch.files.append(file)
        batch.names |= names
    return batches


def is_clean(files: list[str], flags: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder) / "batch.cc"
        unit.write_text("".join(f'#include "{ROOT / file}"  // NOLINT\n' for file in files))
        entry = {"directory": folder, "file": str(unit), "arguments": [*flags, "-w", str(unit)]}
        (unit.parent / "compile_commands.json").write_text(json.dumps([entry]))
        command = [CLANG_TIDY, "--quiet", "--config-file=.clang-tidy", "-p", folder, str(unit)]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if "clang-diagnostic-error" in run.stdout and len(files) > 1:
        # Files that compile apart may clash together.
        half = len(files) // 2
        return all([is_clean(files[:half], flags), is_clean(files[half:], flags)])
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
        return False
    for file in files:
        verdict_file(file, flags).touch()
    return True


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    flags = compile_flags()
    # A build holds either the files that need NVIDIA's toolkit, or their stand-ins.
    files = sys.argv[1:] or [file for file in cpp_files() if file in flags]
    pending = [file for file in files if not verdict_file(file, flags[file]).exists()]
    batches = make_batches(pending, flags)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = sum(pool.map(lambda batch: not is_clean(batch.files, batch.flags), batches))
    print(f"clang-tidy: checked {len(pending)} of {len(files)} files; {failed} batches failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
