"""Runs overhead_benchmark of each build in turns, and prints the medians side by side."""

import json
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

BUILDS = Path(__file__).resolve().parent.parent / "build"
SANITIZERS = ["asan", "tsan"]
TURNS = 5


def main() -> None:
    nanoseconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    seam_calls: dict[str, str] = {}
    for build in ["release", *SANITIZERS] * TURNS:
        program = BUILDS / build / "bin" / "overhead_benchmark"
        output = subprocess.check_output(
            [program, "--benchmark_format=json", "--benchmark_min_time=0.2s"]
        )
        for row in json.loads(output)["benchmarks"]:
            nanoseconds[row["name"]][build].append(row["real_time"])
            if "thread_seam_calls" in row:
                seam_calls[row["name"]] = f"{row['thread_seam_calls']:.0f}"
    print(f"{'':20}{'release, ns':>14}{'asan':>8}{'tsan':>8}  calls of the thread seam")
    for name, times in nanoseconds.items():
        release = statistics.median(times["release"])
        ratios = "".join(f"{statistics.median(times[s]) / release:7.1f}x" for s in SANITIZERS)
        print(f"{name:20}{release:14,.1f}{ratios}  {seam_calls.get(name, '')}")


if __name__ == "__main__":
    main()
