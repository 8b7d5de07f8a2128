"""Shows that the harness catches the planted defects of repro/planted/."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from defects.hunting import reported
from defects.shrinking import shrink, summarise
from defects.variants import BUILDS, REPLAY_PROGRAMS, SKIPPED, Defect, Variant, select_defects
from sources import ROOT


def applies(defect: Defect) -> bool:
    sound = bool(defect.cases) and all(case.exists() for case in defect.cases)
    if not sound or not all(file.endswith(".cc") for file in defect.files):
        print(f"{defect.patch.name}: must name existing cases, and patch .cc files only")
        return False
    return subprocess.run(["git", "apply", "--check", defect.patch], cwd=ROOT).returncode == 0


def replay(builds: Path, defect: Defect, case: Path) -> subprocess.CompletedProcess[str]:
    command = [builds / defect.sanitizer / "bin" / "temper_replay", case]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def is_skipped(defect: Defect) -> bool:
    """Whether this host lacks something that the defect's first case needs."""
    run = replay(BUILDS, defect, defect.cases[0])
    if run.returncode == SKIPPED:
        print(f"{defect.name}: {run.stderr.splitlines()[-1]}")
    return run.returncode == SKIPPED


def breaks_its_cases(defect: Defect, runs: int) -> bool | None:
    """None if a case was skipped for something that this host lacks, and no other went wrong."""
    is_hosted = any("loaded" in case.read_text() for case in defect.cases)
    variant = Variant(defect.name, [defect])
    variant.build(defect.sanitizer, REPLAY_PROGRAMS if is_hosted else REPLAY_PROGRAMS[:1])
    verdicts = []
    for case in defect.cases:
        clean = replay(BUILDS, defect, case)
        if clean.returncode == SKIPPED:
            print(f"{defect.name}: {clean.stderr.splitlines()[-1]}")
            continue
        passes = clean.returncode == 0
        reports = [reported(replay(variant.folder, defect, case).stderr) for _ in range(runs)]
        failures = runs - reports.count(None)
        verdicts.append(passes and failures == runs)
        print(
            f"{defect.name}: {case.stem} {'passes' if passes else 'FAILS'} without it;"
            f" with it, {failures} of {runs} fail: {reports[0]}"
        )
    return None if all(verdicts) and len(verdicts) < len(defect.cases) else all(verdicts)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "action",
        choices=["apply", "replay", "minimize"],
        help="check that the patches apply, replay their cases, or pad and shrink those",
    )
    parser.add_argument("names", nargs="*", help="defects or patterns, as 'gpu_*'; all by default")
    parser.add_argument("--runs", type=int, default=1, help="how often to replay each case")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    defects = select_defects(arguments.names)
    checks: dict[str, Callable[[Defect], bool | None]] = {
        "apply": applies,
        "replay": partial(breaks_its_cases, runs=arguments.runs),
    }
    skipped = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if arguments.action == "minimize":
            runnable = [defect for defect in defects if not is_skipped(defect)]
            skipped = len(defects) - len(runnable)
            results = [result for result in pool.map(shrink, runnable) if result]
            summarise(results)
            passed = sum(result.is_sound for result in results)
        else:
            verdicts = list(pool.map(checks[arguments.action], defects))
            passed, skipped = verdicts.count(True), verdicts.count(None)
    print(
        f"planted defects, {arguments.action}: {passed} of {len(defects)} as expected,"
        f" {skipped} skipped"
    )
    return 0 if passed and passed + skipped == len(defects) else 1


if __name__ == "__main__":
    sys.exit(main())
