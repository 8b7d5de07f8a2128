"""Sweeps every regression case under ASan: each call through a seam fails in turn."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from defects.variants import SKIPPED
from sources import ROOT

SEAMS = ["allocations", "thread starts", "preparations", "launches", "pieces of GPU work"]


def sweep(case: Path) -> tuple[str, list[int]]:
    """Whether it is "clean", "skipped" or "failed", and the positions tried at each seam."""
    command = [str(ROOT / "build" / "asan" / "bin" / "temper_replay"), "--sweep", str(case)]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=1200)
    positions = re.search(r"^positions swept: (.*)", run.stdout, re.MULTILINE)
    if run.returncode == 0 and positions:
        return "clean", [int(count) for count in positions[1].split()]
    if run.returncode == SKIPPED:
        print(run.stderr.splitlines()[-1])
        return "skipped", []
    faults = re.findall(r"^faults .*", run.stdout, re.MULTILINE)
    print(f"{case.name} fails with {''.join(faults[-1:])}:\n{run.stderr}")
    return "failed", []


def main() -> int:
    cases = sorted((ROOT / "repro" / "cases").glob("*.toml"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(sweep, cases))
    clean = [counts for outcome, counts in results if outcome == "clean"]
    skipped = sum(outcome == "skipped" for outcome, _ in results)
    totals = ", ".join(f"{sum(row[i] for row in clean)} {seam}" for i, seam in enumerate(SEAMS))
    print(f"sweep: {len(clean)} of {len(cases)} cases are clean, over {totals}; {skipped} skipped")
    return 0 if clean and len(clean) + skipped == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
