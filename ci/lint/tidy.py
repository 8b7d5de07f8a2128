"""Runs clang-tidy on every source file, or on the files that the arguments name.

A file that passed is skipped until it, a header that it includes, or its flags change.

Parsing the standard and Abseil headers takes most of the time, so files that are compiled
alike are checked as one translation unit. These batches are independent of the build's.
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

from sources import ROOT, compile_commands, cpp_files, reached_files

CACHE = Path(os.environ.get("TEMPER_TIDY_CACHE", ROOT / "build" / "tidy"))
FILES_PER_BATCH = 30
CLANG_TIDY = os.environ.get("TEMPER_CLANG_TIDY", "clang-tidy")
# clang-tidy is newer than the compiler, and cannot read its precompiled headers.
PRECOMPILED = re.compile(r'-Xclang -include(-pch)? -Xclang ("[^"]*"|\S+)')
# A build compiles either the files that need NVIDIA's toolkit, or the files that replace them.
WITHOUT_CUDA = re.compile(r"/without_toolkit\.cc$")
WITH_CUDA = re.compile(r"^kernels/backends/cuda/|/simgpu/vendor/|_(cudnn|cublas)\.cc$")


@dataclass
class Batch:
    flags: list[str]
    files: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def compile_flags() -> dict[str, list[str]]:
    """Returns each file's flags in the release build, or else in the ASan build."""
    flags = {}
    for build in ("asan", "release"):
        for file, command in compile_commands(build).items():
            words = shlex.split(PRECOMPILED.sub("", command))
            # A list of files to leave uninstrumented is named relative to the build folder.
            flags[file] = [w for w in words[: words.index("-o")] if "-ignorelist=" not in w]
    return flags


def is_unused_cuda_alternative(file: str, has_cuda: bool) -> bool:
    if WITHOUT_CUDA.search(file):
        return has_cuda
    return not has_cuda and bool(WITH_CUDA.search(file))


def verdict_file(file: str, flags: list[str]) -> Path:
    """Returns the path of a file whose existence means that these exact inputs have passed."""
    digest = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
    for name in [".clang-tidy", "environment.yml", file, *sorted(reached_files(file))]:
        digest.update((ROOT / name).read_bytes())
    return CACHE / digest.hexdigest()


def top_level_names(file: str) -> set[str]:
    """Guesses the names that a file declares, so that files that clash go in different batches.

    A missed name only makes a batch fail to compile, and that batch is then split. Two Highway
    files cannot share a batch, and are kept apart because both use HWY_BEFORE_NAMESPACE().
    """
    once_in_a_unit = (
        r"^(?:int main\(|HWY_BEFORE_NAMESPACE|using enum)"
        r"|LLVMFuzzer\w+|TargetFocus|TargetVocabulary|RegisterCustom\w+"
    )
    text = (ROOT / file).read_text()
    aliases = re.findall(r"^using (\w+) =", text, re.MULTILINE)
    return anonymous_names(file) | {*aliases, *re.findall(once_in_a_unit, text, re.MULTILINE)}


def anonymous_names(file: str) -> set[str]:
    """Returns the types, functions and constants that a file's anonymous namespaces define.

    This relies on clang-format's layout, and errs on the side of missing a name.
    """
    text = (ROOT / file).read_text()
    blocks = re.findall(r"^namespace \{\n(.*?)^\}  // namespace$", text, re.MULTILINE | re.DOTALL)
    a_type = r"(?:struct|class|enum class) (\w+) (?:\{|: |final)"
    a_value = r"(?!namespace |using |enum |template )\w[^(=\n]*? (\w+)(?:\(| =)"
    return {a or b for a, b in re.findall(f"^(?:{a_type}|{a_value})", "".join(blocks), re.M)}


def name_clashes() -> list[str]:
    """Finds names that would clash as soon as the build put their files into one unity batch.

    Batches are cut from the files that share a folder and a CMake target, and adding a file moves
    the cuts. So a clash that compiles today could break the build after an unrelated change.
    """
    first_file: dict[tuple[str, Path, str], str] = {}
    clashes = []
    for file, command in sorted((compile_commands("asan") | compile_commands("release")).items()):
        target = re.search(r"(\w+)\.dir/Unity/", command)
        if target is None or not (ROOT / file).exists():
            continue
        for name in sorted(anonymous_names(file)):
            first = first_file.setdefault((target[1], Path(file).parent, name), file)
            if first != file:
                clashes.append(f"{file}: {first} defines {name} too; rename one of them")
    return clashes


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
    has_cuda = "kernels/backends/cuda/driver.cc" in flags
    wanted = [os.path.relpath(Path(name).resolve(), ROOT) for name in sys.argv[1:]] or [
        file
        for file in cpp_files()
        if file.endswith(".cc") and not is_unused_cuda_alternative(file, has_cuda)
    ]
    files = [file for file in wanted if file in flags]
    not_compiled = [file for file in wanted if file not in flags]
    for file in not_compiled:
        print(f"{file}: no build compiles this file, so clang-tidy cannot check it", flush=True)
    clashes = name_clashes()
    for clash in clashes:
        print(clash, flush=True)
    pending = [file for file in files if not verdict_file(file, flags[file]).exists()]
    batches = make_batches(pending, flags)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = sum(pool.map(lambda batch: not is_clean(batch.files, batch.flags), batches))
    print(f"clang-tidy: checked {len(pending)} of {len(files)} files; {failed} batches failed")
    return 1 if failed or not_compiled or clashes else 0


if __name__ == "__main__":
    sys.exit(main())
