"""Shows that a workload has the same trace in a fuzzer and in fresh processes on a busy machine."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from defects.variants import MISSED_A_CHECK
from gates.replay_messages import replay
from sources import ROOT

TARGETS = ["threading", "teardown"]
# With --sample, a fuzzer keeps one input in this many.
SAMPLE_INTERVAL = 8


def sample(programs: Path, target: str, count: int, folder: Path) -> list[Path]:
    """Runs a fuzzer and returns some of its cases, each named after its trace hash."""
    # Inputs that run on real threads, or without a schedule, are not sampled.
    runs = f"-runs={SAMPLE_INTERVAL * (2 * count + 1)}"
    command = [str(programs / f"fuzz_{target}"), f"--sample={folder / target}", runs, "-seed=1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return sorted((folder / target).iterdir())[:count]


def trace_hashes(programs: Path, case: Path, other_schedules: int) -> list[str]:
    run, messages = replay(programs, ["--schedules", str(other_schedules), str(case)])
    if run.returncode != MISSED_A_CHECK:  # A generated case may have all its runs refused.
        run.check_returncode()
    return [message["hash"] for message in messages["trace_hash"]]


def check_replays(programs: Path, runs: int, case: Path) -> tuple[bool, bool]:
    """Whether every replay has the fuzzer's hash, and whether other seeds give other hashes."""
    own, *others = trace_hashes(programs, case, 4)
    hashes = [own, *(trace_hashes(programs, case, 0)[0] for _ in range(runs - 1))]
    repeats = set(hashes) == {case.stem}
    if not repeats:
        print(f"the fuzzer had {case.stem}, and replays {set(hashes)}:\n{case.read_text()}")
    return repeats, len({own, *others}) > 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200, help="how many cases to generate")
    parser.add_argument("--runs", type=int, default=20, help="how often to replay each case")
    parser.add_argument("--sanitizer", choices=["asan", "tsan"], default="asan")
    arguments = parser.parse_args()

    programs = ROOT / "build" / arguments.sanitizer / "bin"
    with tempfile.TemporaryDirectory() as folder:
        share = arguments.cases // len(TARGETS)
        cases = [
            case for target in TARGETS for case in sample(programs, target, share, Path(folder))
        ]
        # Twice as many replays as cores, so that the system's own scheduler interferes.
        with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:
            results = list(pool.map(partial(check_replays, programs, arguments.runs), cases))
    repeated = sum(repeats for repeats, _ in results)
    varied = sum(varies for _, varies in results)
    print(
        f"{repeated} of {len(cases)} cases gave the fuzzer's hash in all {arguments.runs} replays;"
    )
    print(f"{varied} gave other hashes with other seeds")
    return 0 if cases and repeated == varied == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
