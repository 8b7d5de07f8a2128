"""Runs hunts. A hunt fuzzes one target, from an empty corpus, until it finds a planted defect."""

import json
import os
import queue
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from defects.variants import BUILDS, REPLAY_PROGRAMS, Variant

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


def reported(log: str) -> str | None:
    """Returns the headline of the first report by an oracle, a sanitizer or a failed check."""
    others = (
        r"\w+Sanitizer: [\w -]+|libFuzzer: (?:timeout|out-of-memory|deadly signal)"
        r"|runtime error: .*|CHECK failed: .*"
    )
    found = re.search(rf"TEMPER FINDING: (.*)|({others})", log)
    return next(filter(None, found.groups())) if found else None


@dataclass
class Hunt:
    variant: Variant
    target: str
    sanitizer: str
    mode: str = "guided"

    def __post_init__(self) -> None:
        self.fuzzer = self.variant.program(self.sanitizer, f"fuzz_{self.target}")
        self.input = self.variant.folder / "found.toml"
        self.variant.build(self.sanitizer, [self.fuzzer.name, *REPLAY_PROGRAMS])
        if self.mode == "bytes":
            self.variant.hide_mutators(self.sanitizer, self.fuzzer.name)

    def run(self, seconds: float, seed: int, core: int) -> Row:
        """Returns a row of results, whose "outcome" is one of:

        found        the fuzzer reported a failure that the defect causes
        missed       the fuzzer reported nothing
        other        the reported failure also happens without the defect
        unconfirmed  the fuzzer ran out of time or memory, but a replay does not
        """
        if self.mode != "bytes":
            return self.run_until_report(seconds, seed, core)
        # A byte edit can make a case's expectations wrong. Such a failure restarts the fuzzer.
        corpus = self.write_seeds(seed)
        spent = 0.0
        while seconds - spent >= 1:
            row = self.run_until_report(seconds - spent, seed, core, corpus)
            spent = round(spent + row["seconds"], 1)
            if row["outcome"] != "other":
                return row | {"seconds": spent}
            seed += RESTART_SEED_STEP
        return {"outcome": "missed", "seconds": spent, "report": None}

    def run_until_report(self, seconds: float, seed: int, core: int, *corpus: Path) -> Row:
        self.input.unlink(missing_ok=True)
        flags = [f"-seed={seed}", f"-timeout={HANG_SECONDS}", *map(str, corpus)]
        pin = ["taskset", "--cpu-list", str(core)]
        if self.mode == "free-running":
            flags += ["--free-running", f"-timeout={FREE_RUNNING_HANG_SECONDS}"]
            pin = []
        start = time.monotonic()
        report = self.fuzz([*pin, str(self.fuzzer), *flags], seconds, self.input)
        elapsed = round(time.monotonic() - start, 1)
        original = BUILDS / self.sanitizer / "bin" / self.fuzzer.name
        if report is None:
            outcome = "missed"
        elif self.replay_fails(original.parent):
            outcome = "other"
            shutil.copy(self.input, self.variant.folder.with_suffix(f".{seed}.toml"))
        elif self.mode == "free-running" or self.replay_fails(self.fuzzer.parent):
            outcome = "found"
        elif re.search("timeout|out-of-memory", report):
            outcome = "unconfirmed"
        else:  # No single input shows a leak at exit, or a crash in the mutator.
            control = self.fuzz([*pin, str(original), *flags], elapsed + 1, Path(os.devnull))
            outcome = "other" if control else "found"
        return {"outcome": outcome, "seconds": elapsed, "report": report}

    def fuzz(self, command: list[str], seconds: float, artifact: Path) -> str | None:
        command += [f"-max_total_time={seconds:.0f}", f"-exact_artifact_path={artifact}"]
        limit = seconds + 2 * HANG_SECONDS
        try:
            run = subprocess.run(
                command, cwd=self.variant.folder, capture_output=True, timeout=limit
            )
        except subprocess.TimeoutExpired as expired:  # libFuzzer can hang under TSan.
            return reported((expired.stderr or b"").decode(errors="replace")) or "silent timeout"
        report = reported(run.stderr.decode(errors="replace"))
        if report is None and b"\nDone " not in run.stderr:
            raise RuntimeError(f"{command} ended with no report:\n{run.stderr[-2000:]!r}")
        return report

    def write_seeds(self, seed: int) -> Path:
        """Writes starting cases for the "bytes" mode, which could never invent a valid case."""
        folder = self.variant.folder / "seeds"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        fuzzer = BUILDS / self.sanitizer / "bin" / self.fuzzer.name
        flags = [f"-runs={BYTE_SEED_RUNS}", f"-seed={seed}"]
        subprocess.run([fuzzer, *flags, folder], capture_output=True, check=True)
        for path in folder.iterdir():  # An edited graph need not be valid.
            path.write_text(path.read_text().replace('expect = "valid"\n', ""))
        return folder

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
