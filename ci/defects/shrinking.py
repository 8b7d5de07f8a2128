"""Measures the minimizer on a planted defect's regression case, padded with generated content."""

import json
import shutil
import statistics
import subprocess
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from defects.variants import BUILDS, Defect, Variant

TIME_LIMIT_SECONDS = 60
REPLAYS = 20


@dataclass
class Measurement:
    seconds: float
    nodes: int
    steps: int
    switches: int
    is_as_expected: bool


def temper_json(builds: Path, *arguments: str | Path) -> Any:  # noqa: ANN401
    command = [builds / "release" / "bin" / "temper", *arguments, "--json"]
    return json.loads(subprocess.run(command, capture_output=True).stdout)


def minimize(variant: Variant, case: Path, sanitizer: str) -> dict[str, Any]:
    """Minimizes a case, and returns either {"error": ...} or facts about the result.

    The facts are its size, how many replays fail, and whether it passes without the defect.
    """
    small = variant.folder / "small.toml"
    small.unlink(missing_ok=True)
    flags = ["--sanitizer", sanitizer, "--output", str(small), "--dir", f"{variant.folder}/others"]
    start = time.monotonic()
    result = temper_json(variant.folder, "minimize", case, *flags)
    if "error" in result:
        return {"error": result["error"]}
    seconds = round(time.monotonic() - start, 1)
    replay = ["replay", str(small), "--schedules", "0", "--runs", str(REPLAYS)]
    clean = temper_json(BUILDS, "replay", small)["results"][0]["status"]
    may_be_refused = tomllib.loads(small.read_text()).get("expect") == "either"
    return {key: result[key] for key in ("nodes", "steps", "switches", "minimal", "signature")} | {
        "seconds": seconds,
        "failures": temper_json(variant.folder, *replay)["results"][0]["failures"],
        # Minimizing drops a stated error, so the runs of a case about a refusal stay refused.
        "passes": clean in ("passed", "missed a check") or (clean == "error" and may_be_refused),
    }


def shrink(defect: Defect) -> Measurement | None:
    variant = Variant(defect.name, [defect])
    variant.build_harness([])
    padded = variant.folder / "padded.toml"
    pad = BUILDS / "release" / "bin" / "pad_case"
    padding = subprocess.run(
        [pad, defect.cases[0], variant.folder, defect.sanitizer, padded],
        capture_output=True,
        text=True,
    )
    if padding.returncode != 0:
        print(f"{defect.name}: NOT PADDED: {padding.stderr}", flush=True)
        return None

    result = minimize(variant, padded, defect.sanitizer)
    if "error" in result:
        print(f"{defect.name}: NOT MINIMIZED: {result['error']}", flush=True)
        return None
    seconds, failures, passes = result["seconds"], result["failures"], result["passes"]
    is_as_expected = (
        result["minimal"] and seconds <= TIME_LIMIT_SECONDS and failures == REPLAYS and passes
    )
    print(
        f"{defect.name}: {padding.stdout.strip()} -> {result['nodes']}, {result['steps']},"
        f" {result['switches']} in {seconds:.1f} s; {failures} of {REPLAYS} fail,"
        f" {'passes' if passes else 'FAILS'} without it: {result['signature']}"
        f"{'' if is_as_expected else ' (NOT AS EXPECTED)'}",
        flush=True,
    )
    if is_as_expected:
        for build in ("release", "asan", "tsan"):
            shutil.rmtree(variant.folder / build)
    return Measurement(
        seconds, result["nodes"], result["steps"], result["switches"], is_as_expected
    )


def summarize(results: list[Measurement]) -> None:
    for name in ("seconds", "nodes", "steps", "switches"):
        values = [getattr(result, name) for result in results]
        if name == "switches":
            # A defect that needs no thread switch does not depend on the schedule.
            values = [value for value in values if value > 0]
        if values:
            median, most = statistics.median(values), max(values)
            print(f"{name}: median {median:.3g}, most {most:.3g}, over {len(values)} defects")
