"""Shows that the harness catches the planted defects of repro/planted/."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from defects.fuzzing import reported
from defects.shrinking import shrink, summarize
from defects.variants import BUILDS, REPLAY_PROGRAMS, SKIPPED, Defect, Variant, select_defects
from sampling import add_sample_flags, take_sample
from sources import ROOT


def applies(defect: Defect) -> bool:
    has_cases = bool(defect.cases) and all(case.exists() for case in defect.cases)
    if not has_cases or not all(file.endswith(".cc") for file in defect.files):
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
    """Whether each case passes without the defect, and always fails with it.

    Returns None if this host cannot run one of the cases, and the others behave as expected.
    """
    uses_dlopen = any("loaded" in case.read_text() for case in defect.cases)
    variant = Variant(defect.name, [defect])
    variant.build(defect.sanitizer, REPLAY_PROGRAMS if uses_dlopen else REPLAY_PROGRAMS[:1])
    if defect.has_inputs_of_its_own:
        variant.build(defect.sanitizer, [f"fuzz_{defect.target}"])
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
        help="check that the patches apply, replay their cases, or pad and minimize their cases",
    )
    parser.add_argument("names", nargs="*", help="defects or patterns, as 'gpu_*'; all by default")
    parser.add_argument("--runs", type=int, default=1, help="how often to replay each case")
    add_sample_flags(parser, "defects")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    selected = select_defects(arguments.names)
    defects = take_sample(selected, lambda defect: defect.name, arguments)
    checks: dict[str, Callable[[Defect], bool | None]] = {
        "apply": applies,
        "replay": partial(breaks_its_cases, runs=arguments.runs),
    }
    skipped = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if arguments.action == "minimize":
            # Only a case can be padded.
            runnable = [d for d in defects if not d.has_inputs_of_its_own and not is_skipped(d)]
            skipped = len(defects) - len(runnable)
            results = [result for result in pool.map(shrink, runnable) if result]
            summarize(results)
            passed = sum(result.is_as_expected for result in results)
        else:
            verdicts = list(pool.map(checks[arguments.action], defects))
            passed, skipped = verdicts.count(True), verdicts.count(None)
    print(
        f"planted defects, {arguments.action}: {passed} of {len(defects)} as expected,"
        f" {skipped} skipped, {len(selected) - len(defects)} left out of the sample"
    )
    return 0 if passed and passed + skipped == len(defects) else 1


if __name__ == "__main__":
    sys.exit(main())
