"""Runs clang-tidy on every source file, or on those named. Clean verdicts are kept by content."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sources import ROOT, cpp_files, own_includes

CACHE = Path(os.environ.get("TEMPER_TIDY_CACHE", ROOT / "build" / "tidy"))


def compile_commands() -> dict[str, tuple[str, str]]:
    """Each file's build folder and command. Only the fuzz targets need a sanitizer build."""
    commands = {}
    for build in ("asan", "release"):
        for entry in json.loads((ROOT / "build" / build / "compile_commands.json").read_text()):
            commands[os.path.relpath(entry["file"], ROOT)] = entry["directory"], entry["command"]
    return commands


def fingerprint(file: str, command: str) -> str:
    files = [file]
    for reached in files:
        files += [name for name in own_includes(reached) if name not in files]
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for name in [".clang-tidy", "environment.yml", *files]:
        digest.update((ROOT / name).read_bytes())
    return digest.hexdigest()


def is_clean(file: str, build: str, command: str) -> bool:
    verdict = CACHE / fingerprint(file, command)
    if verdict.exists():
        return True
    run = subprocess.run(
        ["clang-tidy", "--quiet", "-p", build, file], cwd=ROOT, capture_output=True, text=True
    )
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
        return False
    verdict.touch()
    return True


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    commands = compile_commands()
    files = sys.argv[1:] or [file for file in cpp_files() if file.endswith(".cc")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(lambda file: is_clean(file, *commands[file]), files))
    print(f"clang-tidy: {clean} of {len(files)} files are clean")
    return 0 if clean == len(files) else 1


if __name__ == "__main__":
    sys.exit(main())
