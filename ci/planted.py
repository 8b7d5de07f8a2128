"""Builds the planted defects of repro/planted/, and shows that the harness catches them.

A variant costs one compilation and one link: the patched file's object goes in front of a sanitizer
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
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sources import ROOT

CASES = ROOT / "repro" / "cases"
# The last two are for cases that get the runtime through dlopen.
REPLAY_PROGRAMS = ["temper_replay", "temper_replay.so", "temper_host"]
# Without the scheduler, only a time limit shows a deadlock.
HANG_SECONDS = 5


@dataclass
class Defect:
    """A patch. Its header names each case that it breaks, in lines "Case: <name>".

    It may add "Sanitizer: tsan" and "Target: <name>", if asan and graph are not where to look.
    """

    patch: Path

    def find(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.patch.read_text(), re.MULTILINE)

    @property
    def cases(self) -> list[Path]:
        return [CASES / f"{name}.toml" for name in self.find(r"^Case: (\S+)")]

    @property
    def build(self) -> Path:
        return ROOT / "build" / [*self.find(r"^Sanitizer: (\S+)"), "asan"][0]

    @property
    def target(self) -> str:
        return [*self.find(r"^Target: (\S+)"), "graph"][0]

    @property
    def files(self) -> list[str]:
        return self.find(r"^\+\+\+ b/(\S+)")

    @property
    def folder(self) -> Path:
        return ROOT / "build" / "planted" / self.patch.stem


def run_in(build: Path, command: list[str]) -> str:
    return subprocess.run(command, cwd=build, check=True, stdout=subprocess.PIPE, text=True).stdout


def patch_copies(defect: Defect) -> None:
    for file in defect.files:
        (defect.folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / file, defect.folder / file)
    folder = defect.folder.relative_to(ROOT)
    subprocess.run(["git", "apply", f"--directory={folder}", defect.patch], cwd=ROOT, check=True)


def with_output(command: list[str], output: Path) -> list[str]:
    at = command.index("-o")
    return [*command[: at + 1], str(output), *command[at + 2 :]]


def build_variant(defect: Defect, programs: list[str]) -> None:
    patch_copies(defect)
    entries = json.loads((defect.build / "compile_commands.json").read_text())
    commands = {entry["file"]: shlex.split(entry["command"]) for entry in entries}
    objects = []
    for file in defect.files:
        copy = defect.folder / file
        objects.append(copy.with_suffix(".o"))
        # A defect may well leave a variable unused.
        compiler = [*commands[str(ROOT / file)][:-1], str(copy), "-Wno-error", "-w"]
        run_in(defect.build, ["ccache", *with_output(compiler, objects[-1])])
    for program in programs:
        words = shlex.split(
            run_in(defect.build, ["ninja", "-t", "commands", "-s", f"bin/{program}"])
        )
        link = [word for word in words if word not in (":", "&&")]
        link = [
            re.sub(r"--dependency-file=.*", "--dependency-file=/dev/null", word) for word in link
        ]
        link = with_output(link, defect.folder / program)
        patched = [] if program == "temper_host" else objects  # It holds none of the runtime.
        run_in(defect.build, [link[0], *map(str, patched), *link[1:]])


def reported(log: str) -> str | None:
    """The first line of a report of an oracle, a sanitizer or a failed check."""
    others = r"\w+Sanitizer: [\w -]+|libFuzzer: timeout|runtime error: .*|CHECK failed: .*"
    marks = rf"TEMPER FINDING: (.*)|({others})"
    found = re.search(marks, log)
    return next(filter(None, found.groups())) if found else None


def applies(defect: Defect) -> bool:
    sound = bool(defect.cases) and all(case.exists() for case in defect.cases)
    if not sound or not all(file.endswith(".cc") for file in defect.files):
        print(f"{defect.patch.name}: must name existing cases, and patch .cc files only")
        return False
    return subprocess.run(["git", "apply", "--check", defect.patch], cwd=ROOT).returncode == 0


def replay(folder: Path, case: Path) -> subprocess.CompletedProcess[str]:
    command = [folder / "temper_replay", case]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def breaks_its_cases(defect: Defect, runs: int) -> bool:
    is_hosted = any("loaded" in case.read_text() for case in defect.cases)
    build_variant(defect, REPLAY_PROGRAMS if is_hosted else REPLAY_PROGRAMS[:1])
    verdicts = []
    for case in defect.cases:
        passes = replay(defect.build / "bin", case).returncode == 0
        reports = [reported(replay(defect.folder, case).stderr) for _ in range(runs)]
        failures = runs - reports.count(None)
        verdicts.append(passes and failures == runs)
        print(
            f"{defect.patch.stem}: {case.stem} {'passes' if passes else 'FAILS'} without it;"
            f" with it, {failures} of {runs} fail: {reports[0]}"
        )
    return all(verdicts)


def is_found(defect: Defect, seconds: int, seed: int, free_running: bool) -> bool:
    variant = defect.folder / f"fuzz_{defect.target}"
    build_variant(defect, [variant.name, *REPLAY_PROGRAMS])
    flags = [f"-max_total_time={seconds}", f"-seed={seed}", "-exact_artifact_path=found.toml"]
    if free_running:
        flags += ["--free-running", f"-timeout={HANG_SECONDS}"]
    start = time.monotonic()
    run = subprocess.run([variant, *flags], cwd=defect.folder, capture_output=True, text=True)
    elapsed = time.monotonic() - start
    failure = reported(run.stderr)
    if failure is None:
        print(f"{defect.patch.stem}: not found in {elapsed:.0f} s")
        return False
    # The same input must pass without the defect, or else the fuzzer found some other bug.
    is_this_one = replay(defect.build / "bin", defect.folder / "found.toml").returncode == 0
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
    parser.add_argument("--free-running", action="store_true", help="fuzz with no scheduler")
    parser.add_argument("--runs", type=int, default=1, help="how often to replay each case")
    arguments = parser.parse_args()

    patches = {path.stem: path for path in sorted((ROOT / "repro" / "planted").glob("*.patch"))}
    if unknown := set(arguments.names) - set(patches):
        parser.error(f"no such defect: {', '.join(sorted(unknown))}")
    defects = [Defect(patches[name]) for name in arguments.names or patches]
    fuzz = partial(
        is_found,
        seconds=arguments.seconds,
        seed=arguments.seed,
        free_running=arguments.free_running,
    )
    replays = partial(breaks_its_cases, runs=arguments.runs)
    checks: dict[str, Callable[[Defect], bool]] = {
        "apply": applies,
        "replay": replays,
        "fuzz": fuzz,
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(checks[arguments.action], defects))
    print(f"planted defects, {arguments.action}: {passed} of {len(defects)} as expected")
    return 0 if defects and passed == len(defects) else 1


if __name__ == "__main__":
    sys.exit(main())
