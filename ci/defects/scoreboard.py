"""Fuzzes each planted defect from an empty corpus, and says how many are found, and how fast."""

import argparse
import hashlib
import shutil
import statistics
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from defects.hunting import MODES, Hunt, Results, Row, legs_for, on_each_core
from defects.shrinking import REPLAYS, minimize
from defects.variants import (
    BUILDS,
    PLANTED,
    REPLAY_PROGRAMS,
    Defect,
    DoesNotApply,
    DoesNotCompile,
    Variant,
    select_defects,
)

WANTED_SHARE = 0.95
WANTED_MEDIAN_SECONDS = 30


def key_of(defect: Defect, arguments: argparse.Namespace) -> Row:
    """A stored result is valid only for the patch and the time limit that it was measured with."""
    patch = hashlib.sha256(defect.patch.read_bytes()).hexdigest()[:12]
    limit = arguments.stated_seconds if defect.needs_stated_expectation else arguments.seconds
    return {"name": defect.name, "patch": patch, "mode": arguments.mode, "limit": limit}


def measure(defect: Defect, core: int, arguments: argparse.Namespace, results: Results) -> None:
    key = key_of(defect, arguments)
    seeds = [seed for seed in arguments.seeds if not results.matching(**key, seed=seed)]
    if not seeds:
        return
    try:
        hunt_with_seeds(defect, seeds, core, arguments, results)
    except (DoesNotApply, DoesNotCompile) as error:
        outcome = "does not apply" if isinstance(error, DoesNotApply) else "does not compile"
        print(f"{defect.name}: the patch {outcome}:\n{error}", flush=True)
        # The result is not stored, since it may be another one after the next commit.
        results.rows += [key | {"seed": seed, "outcome": outcome} for seed in seeds]


def hunt_with_seeds(
    defect: Defect, seeds: list[int], core: int, arguments: argparse.Namespace, results: Results
) -> None:
    key = key_of(defect, arguments)
    variant = Variant(defect.name, [defect])
    is_guided = arguments.mode == "guided"
    legs = legs_for(defect.target, defect.sanitizer)
    legs = legs if is_guided else [replace(legs[0], share=1)]
    hunt = Hunt(variant, legs, arguments.mode, defect.input_ending)
    # Only a campaign minimizes an input that is no case.
    minimizes = is_guided and not arguments.no_minimize and not defect.has_inputs_of_its_own
    for seed in seeds:
        row = key | {"seed": seed} | hunt.run(key["limit"], seed, core)
        is_first_find = row["outcome"] == "found" and not results.matching(**key, outcome="found")
        if is_first_find and minimizes:
            variant.build("release", ["temper", *REPLAY_PROGRAMS])
            row["small"] = minimize(variant, hunt.input, row["build"])
        results.add(row)
        print(f"{defect.name}, seed {seed}: {row['outcome']} in {row['seconds']} s", flush=True)
    shutil.rmtree(variant.folder)


def line_of(name: str, rows: list[Row]) -> str:
    times = [f"{row['seconds']}" if row["outcome"] == "found" else row["outcome"] for row in rows]
    small = [row["small"] for row in rows if "small" in row]
    sizes = [
        "not minimized"
        if "error" in case
        else f"{case['nodes']}/{case['steps']}/{case['switches']}"
        for case in small
    ]
    failures = sum(case["failures"] for case in small if case.get("passes"))
    replays = f"{failures} of {REPLAYS * len(small)}"
    return f"| `{name}` | {', '.join(times)} | {', '.join(sizes)} | {replays if small else ''} |"


def summarize(title: str, by_name: dict[str, list[Row]]) -> bool:
    """Prints a table, and says whether enough defects were found soon enough."""
    rows = [row for own in by_name.values() for row in own]
    if not rows:
        return True
    print(f"\n## {title}\n\n| Defect | Seconds | Nodes/steps/switches | Replays that fail |")
    print("|---|---|---|---|", *(line_of(name, own) for name, own in by_name.items()), sep="\n")
    found = [row for row in rows if row["outcome"] == "found" and row["seconds"] <= row["limit"]]
    always = sum(all(row in found for row in own) for own in by_name.values())
    times = [row["seconds"] if row in found else float("inf") for row in rows]
    print(
        f"\n{len(found)} of {len(rows)} hunts found their defect, in a median of"
        f" {statistics.median(times):.1f} s. {always} of {len(by_name)} defects were always found."
    )
    return (
        len(found) >= WANTED_SHARE * len(rows) and statistics.median(times) < WANTED_MEDIAN_SECONDS
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="defects or patterns, as 'gpu_*'; all by default")
    parser.add_argument(
        "--patches", type=Path, default=PLANTED, metavar="DIR", help="the folder of .patch files"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--seconds", type=int, default=300, help="CPU time for each hunt")
    parser.add_argument(
        "--stated-seconds", type=int, default=30, help="the time for defects that no oracle can see"
    )
    parser.add_argument(
        "--mode", choices=MODES, default="guided", help="all but guided are baselines"
    )
    parser.add_argument("--no-minimize", action="store_true", help="measure only the time to find")
    parser.add_argument(
        "--results",
        type=Path,
        default=BUILDS / "scoreboard.jsonl",
        help="results in this file are reused; remove it after a change to the harness",
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    defects = select_defects(arguments.names, arguments.patches.resolve())
    results = Results(arguments.results)
    on_each_core(partial(measure, arguments=arguments, results=results), defects)

    def rows_of(stated: bool) -> dict[str, list[Row]]:
        return {
            defect.name: [
                row
                for seed in arguments.seeds
                for row in results.matching(**key_of(defect, arguments), seed=seed)
            ]
            for defect in defects
            if defect.needs_stated_expectation == stated
        }

    is_good = summarize("Defects that an oracle can see", rows_of(stated=False))
    summarize("Defects that only a stated expectation shows", rows_of(stated=True))
    return 0 if is_good or arguments.mode != "guided" else 1


if __name__ == "__main__":
    sys.exit(main())
