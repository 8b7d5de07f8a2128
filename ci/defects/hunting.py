"""Runs hunts. A hunt fuzzes from an empty corpus until it finds a planted defect."""

import json
import os
import queue
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from defects.fuzzing import FuzzerRun, reported, run_fuzzer
from defects.variants import BUILDS, REPLAY_PROGRAMS, Variant
from sources import ROOT

# Without the scheduler, only a time limit shows a deadlock.
FREE_RUNNING_HANG_SECONDS = 5
HANG_SECONDS = 20
# "guided" is the real harness. The others are baselines to compare it with: "bytes" has none of our
# mutators, and "free-running" has no scheduler.
MODES = ["guided", "bytes", "free-running"]
BYTE_SEED_RUNS = 50
RESTART_SEED_STEP = 1000
# A replay tries as many schedules as a fuzzer. Giving the number also turns off the fault sweep.
OTHER_SCHEDULES = 9

Row = dict[str, Any]
Job = TypeVar("Job")


@dataclass
class Leg:
    """One fuzzer's part of a hunt. It starts from the inputs that the leg before it added."""

    target: str
    build: str
    share: float  # Of the hunt's time.

    def original(self) -> Path:
        return BUILDS / self.build / "bin" / f"fuzz_{self.target}"


def fast_share(target: str) -> float:
    """Returns the fast build's part of the time that a campaign gives it and ASan together."""
    table = (ROOT / "fuzz" / "campaign" / "targets.h").read_text()
    row = re.search(rf'"{target}", \.asan = (\d+), \.tsan = \d+, \.fast = (\d+)', table)
    if row is None:  # A campaign runs the byte-level targets only under ASan.
        return 0
    return int(row[2]) / (int(row[1]) + int(row[2]))


def legs_for(target: str, sanitizer: str) -> list[Leg]:
    """Returns the builds in which a defect is hunted. Only TSan sees a defect that names it.

    As in a campaign, ASan runs last, on the inputs that the fast build has kept.
    """
    fast = fast_share(target)
    if sanitizer == "tsan" or not fast or not (BUILDS / "fast" / "bin" / f"fuzz_{target}").exists():
        return [Leg(target, sanitizer, 1)]
    asan = Leg(target, "asan", (1 - fast) / 2)
    return [asan, Leg(target, "fast", fast), asan]


@dataclass
class Hunt:
    variant: Variant
    legs: list[Leg]
    mode: str = "guided"
    input_ending: str = ".toml"

    def __post_init__(self) -> None:
        self.input = self.variant.folder / f"found{self.input_ending}"
        self.built: set[Path] = set()

    def run(self, seconds: float, seed: int, core: int) -> Row:
        """Returns a row of results, whose "outcome" is one of:

        found        the fuzzer reported a failure that the defect causes
        missed       the fuzzer reported nothing
        other        each reported failure also happens without the defect
        unconfirmed  the fuzzer ran out of time or memory, but a replay does not

        A failure that does not count restarts the fuzzer on its corpus, with another seed.
        """
        corpora = self.variant.folder / "corpora"
        shutil.rmtree(corpora, ignore_errors=True)
        row: Row = {"outcome": "missed", "report": None}
        spent = end = 0.0
        for index, leg in enumerate(self.legs):
            end += leg.share * seconds
            # libFuzzer reads all these folders, and writes to the first.
            corpus = [corpora / str(index)]
            corpus[0].mkdir(parents=True)
            if index > 0 and self.legs[index - 1].target == leg.target:
                corpus.append(corpora / str(index - 1))
            if self.mode == "bytes":
                self.write_seeds(leg, seed, corpus[0])
            while end - spent >= 1:
                outcome, run = self.run_until_report(leg, end - spent, seed, core, corpus)
                spent += run.seconds
                seed += RESTART_SEED_STEP
                # A byte edit can make a case's expectations wrong, which is no other bug.
                if outcome == "found" or (outcome != "missed" and self.mode != "bytes"):
                    row = {"outcome": outcome, "report": run.report, "build": leg.build}
                if outcome == "found":
                    return row | {"seconds": round(spent, 1)}
        return row | {"seconds": round(spent, 1)}

    def fuzzer(self, leg: Leg) -> Path:
        """Returns the leg's program with the defect in it, and builds it on the first call."""
        fuzzer = self.variant.program(leg.build, f"fuzz_{leg.target}")
        if fuzzer not in self.built:
            self.variant.build(leg.build, [fuzzer.name, *REPLAY_PROGRAMS])
            if self.mode == "bytes":
                self.variant.hide_mutators(leg.build, fuzzer.name)
            self.built.add(fuzzer)
        return fuzzer

    def run_until_report(
        self, leg: Leg, seconds: float, seed: int, core: int, corpus: list[Path]
    ) -> tuple[str, FuzzerRun]:
        self.input.unlink(missing_ok=True)
        fuzzer, original = self.fuzzer(leg), leg.original()
        flags = [f"-seed={seed}", f"-timeout={HANG_SECONDS}", *map(str, corpus)]
        pin = ["taskset", "--cpu-list", str(core)]
        if self.mode == "free-running":
            flags += ["--free-running", f"-timeout={FREE_RUNNING_HANG_SECONDS}"]
            pin = []

        def fuzz(program: Path, limit: float, artifact: Path) -> FuzzerRun:
            command = [*pin, str(program), *flags, f"-exact_artifact_path={artifact}"]
            return run_fuzzer(command, limit, self.variant.folder)

        run = fuzz(fuzzer, seconds, self.input)
        if run.report is None:
            return "missed", run
        if self.replay_fails(original.parent):
            shutil.copy(self.input, self.variant.folder.with_suffix(f".{seed}{self.input_ending}"))
            return "other", run
        if self.mode == "free-running" or self.replay_fails(fuzzer.parent):
            return "found", run
        if re.search("timeout|out-of-memory", run.report):
            return "unconfirmed", run
        # No single input shows a leak at exit, or a crash in the mutator.
        control = fuzz(original, run.seconds + 1, Path(os.devnull))
        return "other" if control.report else "found", run

    def write_seeds(self, leg: Leg, seed: int, folder: Path) -> None:
        """Writes starting cases for the "bytes" mode, which could never invent a valid case."""
        flags = [f"-runs={BYTE_SEED_RUNS}", f"-seed={seed}"]
        subprocess.run([leg.original(), *flags, folder], capture_output=True, check=True)
        for path in folder.iterdir():  # An edited graph need not be valid.
            path.write_text(path.read_text().replace('expect = "valid"\n', ""))

    def replay_fails(self, programs: Path) -> bool:
        if not self.input.exists():
            return False
        flags = ["--schedules", str(OTHER_SCHEDULES)]
        command = [str(programs / "temper_replay"), str(self.input), *flags]
        try:
            run = subprocess.run(command, capture_output=True, timeout=3 * HANG_SECONDS)
        except subprocess.TimeoutExpired:
            return True
        return reported(run.stderr.decode(errors="replace")) is not None


class Results:
    """A file with one line of JSON for each hunt that has ended, so that a run can resume."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.rows: list[Row] = [json.loads(line) for line in path.read_text().splitlines()]

    def matching(self, **key: object) -> list[Row]:
        return [row for row in self.rows if key.items() <= row.items()]

    def add(self, row: Row) -> None:
        self.rows.append(row)
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")


def on_each_core(work: Callable[[Job, int], None], jobs: Iterable[Job]) -> None:
    """Runs the jobs in parallel, and passes each the number of a core that it has to itself."""
    idle: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        idle.put(core)

    def run(job: Job) -> None:
        core = idle.get()
        try:
            work(job, core)
        finally:
            idle.put(core)

    with ThreadPoolExecutor(idle.qsize()) as pool:
        list(pool.map(run, jobs))
