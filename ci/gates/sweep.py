"""Sweeps every regression case under ASan: each call through a seam fails in turn."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from defects.variants import SKIPPED
from gates.replay_messages import replay
from sampling import add_sample_flags, take_sample
from sources import ROOT

# The seams, in the order of Fault::At in sanitizers/seams/fault_injector.h.
SEAMS = [
    "allocations",
    "thread starts",
    "preparations",
    "launches",
    "pieces of GPU work",
    "file calls",
]


def sweep(case: Path) -> tuple[str, list[int]]:
    """Returns "clean", "skipped" or "failed", and how many calls were failed at each seam."""
    run, messages = replay(ROOT / "build" / "asan" / "bin", ["--sweep", str(case)], timeout=1200)
    if run.returncode == 0 and messages["sweep_ended"]:
        return "clean", messages["sweep_ended"][0]["positions"]
    if run.returncode == SKIPPED:
        print(f"{case.name}: skipped: {messages['error'][0]['text']}")
        return "skipped", []
    last_faults = "".join(message["settings"] for message in messages["faults_started"][-1:])
    print(f"{case.name} fails with {last_faults}:\n{run.stderr}")
    return "failed", []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sample_flags(parser, "regression cases")
    all_cases = sorted((ROOT / "repro" / "cases").glob("*.toml"))
    cases = take_sample(all_cases, lambda case: case.stem, parser.parse_args())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(sweep, cases))
    clean = [counts for outcome, counts in results if outcome == "clean"]
    skipped = sum(outcome == "skipped" for outcome, _ in results)
    totals = ", ".join(f"{sum(row[i] for row in clean)} {seam}" for i, seam in enumerate(SEAMS))
    print(
        f"sweep: {len(clean)} of {len(cases)} cases are clean, over {totals}; {skipped} skipped,"
        f" {len(all_cases) - len(cases)} left out of the sample"
    )
    return 0 if clean and len(clean) + skipped == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
