"""Builds the planted defects of repro/planted/, and shows that the harness catches them.

A variant costs one compilation and one link: the patched file's object goes in front of the ASan
build's libraries, where it takes the place of the original. The working tree is never changed.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sources import ROOT

BUILD = ROOT / "build" / "asan"
CASES = ROOT / "repro" / "cases"


@dataclass
class Defect:
    """A patch. Its header names each case that it breaks, in lines "Case: <name>"."""

    patch: Path

    def find(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.patch.read_text(), re.MULTILINE)

    @property
    def cases(self) -> list[Path]:
        return [CASES / f"{name}.toml" for name in self.find(r"^Case: (\S+)")]

    @property
    def files(self) -> list[str]:
        return self.find(r"^\+\+\+ b/(\S+)")

    @property
    def folder(self) -> Path:
        return ROOT / "build" / "planted" / self.patch.stem


def run_in_build(command: list[str]) -> str:
    return subprocess.run(command, cwd=BUILD, check=True, stdout=subprocess.PIPE, text=True).stdout


def patch_copies(defect: Defect) -> None:
    for file in defect.files:
        (defect.folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / file, defect.folder / file)
    folder = defect.folder.relative_to(ROOT)
    subprocess.run(["git", "apply", f"--directory={folder}", defect.patch], cwd=ROOT, check=True)


def with_output(command: list[str], output: Path) -> list[str]:
    at = command.index("-o")
    return [*command[: at + 1], str(output), *command[at + 2 :]]


def build(defect: Defect, program: str) -> Path:
    patch_copies(defect)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {entry["file"]: shlex.split(entry["command"]) for entry in entries}
    objects = []
    for file in defect.files:
        copy = defect.folder / file
        objects.append(copy.with_suffix(".o"))
        # A defect may well leave a variable unused.
        compiler = [*commands[str(ROOT / file)][:-1], str(copy), "-Wno-error", "-w"]
        run_in_build(["ccache", *with_output(compiler, objects[-1])])
    words = shlex.split(run_in_build(["ninja", "-t", "commands", "-s", f"bin/{program}"]))
    link = [word for word in words if word not in (":", "&&")]
    link = [re.sub(r"--dependency-file=.*", "--dependency-file=/dev/null", word) for word in link]
    variant = defect.folder / program
    run_in_build([link[0], *map(str, objects), *with_output(link, variant)[1:]])
    return variant


def reported(log: str) -> str | None:
    """The first line of a report of an oracle, a sanitizer or a failed check."""
    marks = r"TEMPER FINDING: (.*)|ERROR: (\w+Sanitizer: \S+)|(runtime error: .*|CHECK failed: .*)"
    found = re.search(marks, log)
    return next(filter(None, found.groups())) if found else None


def applies(defect: Defect) -> bool:
    sound = bool(defect.cases) and all(case.exists() for case in defect.cases)
    if not sound or not all(file.endswith(".cc") for file in defect.files):
        print(f"{defect.patch.name}: must name existing cases, and patch .cc files only")
        return False
    return subprocess.run(["git", "apply", "--check", defect.patch], cwd=ROOT).returncode == 0


def breaks_its_cases(defect: Defect) -> bool:
    variant = build(defect, "temper_replay")
    verdicts = []
    for case in defect.cases:
        clean, planted = (
            subprocess.run([program, case], capture_output=True, text=True, errors="replace")
            for program in (BUILD / "bin" / "temper_replay", variant)
        )
        failure = reported(planted.stderr)
        verdicts.append(clean.returncode == 0 and failure is not None)
        without = "passes" if clean.returncode == 0 else "FAILS"
        print(f"{defect.patch.stem}: {case.stem} {without} without it; with it: {failure}")
    return all(verdicts)


def is_found(defect: Defect, seconds: int, seed: int) -> bool:
    variant = build(defect, "fuzz_graph")
    flags = [f"-max_total_time={seconds}", f"-seed={seed}", "-exact_artifact_path=found.toml"]
    start = time.monotonic()
    run = subprocess.run([variant, *flags], cwd=defect.folder, capture_output=True, text=True)
    elapsed = time.monotonic() - start
    failure = reported(run.stderr)
    if failure is None:
        print(f"{defect.patch.stem}: not found in {elapsed:.0f} s")
        return False
    # The same input must pass without the defect, or else the fuzzer found some other bug.
    replay = [BUILD / "bin" / "temper_replay", defect.folder / "found.toml"]
    is_this_one = subprocess.run(replay, capture_output=True).returncode == 0
    outcome = "found" if is_this_one else "ANOTHER BUG was found"
    print(f"{defect.patch.stem}: {outcome} in {elapsed:.1f} s: {failure}")
    return is_this_one


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "action",
        choices=["apply", "replay", "fuzz"],
        help="check that the patches apply, replay their cases, or fuzz from an empty corpus",
    )
    parser.add_argument("names", nargs="*", help="defects, without .patch; all by default")
    parser.add_argument("--seconds", type=int, default=300, help="how long to fuzz each")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    patches = {path.stem: path for path in sorted((ROOT / "repro" / "planted").glob("*.patch"))}
    if unknown := set(arguments.names) - set(patches):
        parser.error(f"no such defect: {', '.join(sorted(unknown))}")
    defects = [Defect(patches[name]) for name in arguments.names or patches]
    fuzz = partial(is_found, seconds=arguments.seconds, seed=arguments.seed)
    check = {"apply": applies, "replay": breaks_its_cases}.get(arguments.action, fuzz)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(check, defects))
    print(f"planted defects, {arguments.action}: {passed} of {len(defects)} as expected")
    return 0 if defects and passed == len(defects) else 1


if __name__ == "__main__":
    sys.exit(main())
