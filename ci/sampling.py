"""Chooses the part of a long check that a quick run makes."""

import argparse
import hashlib
import subprocess
from collections.abc import Callable
from typing import TypeVar

from sources import ROOT

Item = TypeVar("Item")


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_sample_flags(parser: argparse.ArgumentParser, items: str) -> None:
    parser.add_argument(
        "--sample", type=positive_integer, metavar="N", help=f"check only N of the {items}"
    )
    parser.add_argument(
        "--seed", help="chooses the sample; the default is the start of the commit's hash"
    )


def seed_of_commit() -> str:
    """Returns the start of HEAD's hash, or "0" for sources that are not in a git repository."""
    run = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    return run.stdout[:8] if run.returncode == 0 else "0"


def take_sample(
    items: list[Item], name_of: Callable[[Item], str], arguments: argparse.Namespace
) -> list[Item]:
    """Returns the items that the flags choose, and prints how to repeat the choice."""
    if arguments.sample is None:
        return items
    seed = arguments.seed or seed_of_commit()
    order = sorted(items, key=lambda x: hashlib.sha256(f"{seed} {name_of(x)}".encode()).digest())
    chosen = sorted(order[: arguments.sample], key=name_of)
    names = ", ".join(map(name_of, chosen))
    print(f"--sample {arguments.sample} --seed {seed} chooses: {names}", flush=True)
    return chosen
