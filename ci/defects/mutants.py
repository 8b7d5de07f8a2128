"""Fuzzes mechanical mutants of the engine, memory, passes and kernels for a minute each."""

import argparse
import shutil
import sys
import tomllib
from functools import partial
from pathlib import Path

from defects.hunting import Hunt, Leg, Results, Row, on_each_core
from defects.mutation import AREAS, Mutant, draw
from defects.variants import BUILDS, Defect, DoesNotCompile, Variant
from sources import ROOT

EQUIVALENT = ROOT / "repro" / "equivalent_mutants.toml"
WANTED_SHARE = 0.9


def legs_of(mutant: Mutant) -> list[Leg]:
    """Returns the targets and sanitizers for the mutant's area, with their shares of time."""
    if mutant.area == "engine":
        return [
            Leg("threading", "tsan", 0.4),
            Leg("teardown", "asan", 0.3),
            Leg("memory", "asan", 0.3),
        ]
    if mutant.area == "memory":
        return [Leg("memory", "asan", 0.7), Leg("memory", "tsan", 0.3)]
    if mutant.kind == "dropped lock":
        return [Leg("threading", "tsan", 1)]
    if "_grad" in mutant.file or "/training/" in mutant.file:
        return [Leg("training", "asan", 1)]
    return [Leg("graph", "asan", 0.8), Leg("training", "asan", 0.2)]


def key_of(arguments: argparse.Namespace) -> Row:
    return {"seed": arguments.seed, "limit": arguments.seconds}


def measure(mutant: Mutant, core: int, arguments: argparse.Namespace, results: Results) -> None:
    defect = Defect(mutant.name, BUILDS / "mutants")
    defect.patch.parent.mkdir(exist_ok=True)
    defect.patch.write_text(mutant.patch())
    variant = Variant(mutant.name, [defect])
    try:
        row = Hunt(variant, legs_of(mutant)).run(arguments.seconds, arguments.seed, core)
    except DoesNotCompile:
        row = {"outcome": "does not compile", "seconds": 0}
    results.add(row | key_of(arguments) | {"name": mutant.name})
    print(f"{mutant.name}: {row['outcome']} in {row['seconds']} s", flush=True)
    shutil.rmtree(variant.folder)


def run_sample(arguments: argparse.Namespace, results: Results) -> dict[Mutant, Row]:
    """Measures a sample. A mutant that does not compile is replaced by another of its area."""
    orders = [draw(area, arguments.seed) for area in AREAS]
    while True:
        rows = {row["name"]: row for row in results.matching(**key_of(arguments))}
        broken = {name for name, row in rows.items() if row["outcome"] == "does not compile"}
        sample = [
            mutant
            for order in orders
            for mutant in [mutant for mutant in order if mutant.name not in broken][
                : arguments.count // len(AREAS)
            ]
            if not arguments.names or mutant.name in arguments.names
        ]
        pending = [mutant for mutant in sample if mutant.name not in rows]
        if not pending:
            return {mutant: rows[mutant.name] for mutant in sample}
        on_each_core(partial(measure, arguments=arguments, results=results), pending)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only these mutants of the sample")
    parser.add_argument("--count", type=int, default=60, help="mutants, split over four areas")
    parser.add_argument("--seed", type=int, default=1, help="seeds the sample and the fuzzers")
    parser.add_argument("--seconds", type=int, default=60, help="fuzzing time for each mutant")
    parser.add_argument(
        "--results",
        type=Path,
        default=BUILDS / "mutants.jsonl",
        help="results in this file are reused; remove it after a change to the harness",
    )
    arguments = parser.parse_args()
    sample = run_sample(arguments, Results(arguments.results))
    if not sample:
        parser.error("the sample holds no such mutant")
    reasons = tomllib.loads(EQUIVALENT.read_text())
    survivors = [mutant for mutant, row in sample.items() if row["outcome"] != "found"]
    for mutant in survivors:
        print(f"\n{mutant.name}, {mutant.kind} at {mutant.file}:{mutant.line}")
        print(f"- {mutant.before.strip()}\n+ {mutant.after.strip()}")
        print(reasons.get(mutant.name, f"NOT EXPLAINED ({sample[mutant]['outcome']})"))
    caught = len(sample) - len(survivors)
    equivalent = sum(mutant.name in reasons for mutant in survivors)
    print(f"\n{caught} of {len(sample)} caught; {equivalent} of the survivors are equivalent.")
    return 0 if caught >= WANTED_SHARE * (len(sample) - equivalent) else 1


if __name__ == "__main__":
    sys.exit(main())
