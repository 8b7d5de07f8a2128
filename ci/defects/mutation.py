"""Makes mutants: mechanical one-line edits of the runtime and the kernels."""

import difflib
import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from sources import ROOT, compile_commands, cpp_files

AREAS = {
    "engine": r"runtime/engine/",
    "memory": r"runtime/memory/",
    "passes": r"runtime/passes/|kernels/fusions/",
    # This leaves out test-only code, and code that needs a real GPU.
    "kernels": r"kernels/(?!fusions/|testing/|backends/cuda/(driver|without)|.*_gen\.cc)",
}
COMPARISONS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}
# A line that is one whole call, assignment or increment.
STATEMENT = r" +(\+\+|--)?[*a-zA-Z_][\w.:*\[\]>-]*(\(.*\)| [-+*|]?= .*)?;"
# These lines are not mutated. Checks do nothing in a correct run, and registration has no logic.
LEFT_ALONE = r"CHECK|static_assert|^\s*(#|//|template)|[rR]egistry|\bbreak;|\bcontinue;|\breturn;"


@dataclass(frozen=True)
class Mutant:
    area: str
    kind: str
    file: str
    line: int
    before: str
    after: str

    @property
    def name(self) -> str:
        """A name that stays the same when other lines of the file change."""
        digest = hashlib.sha256(f"{self.file}{self.before}{self.after}".encode()).hexdigest()
        return f"{self.file.rsplit('/', 1)[1].removesuffix('.cc')}-{digest[:6]}"

    def patch(self) -> str:
        old = (ROOT / self.file).read_text().splitlines(keepends=True)
        new = [*old[: self.line - 1], self.after + "\n", *old[self.line :]]
        return "".join(difflib.unified_diff(old, new, f"a/{self.file}", f"b/{self.file}"))


def edits_of(previous: str, line: str) -> Iterator[tuple[str, str]]:
    """Yields each possible edit of `line`, as the kind of edit and the new line."""
    code = re.sub(r'"[^"]*"|//.*', lambda text: " " * len(text[0]), line).rstrip()
    if re.search(LEFT_ALONE, line):
        return
    if re.match(r" +const MonitorLock ", code):
        yield "dropped lock", ""
    elif re.fullmatch(STATEMENT, code) and re.search(
        r"^$|[;{})]$", previous.split("//")[0].strip()
    ):
        yield "dropped statement", ";"
    for match in re.finditer(r"(?<= )(<=?|>=?|==|!=)(?= )", code):
        yield "comparison", line[: match.start()] + COMPARISONS[match[0]] + line[match.end() :]
    for match in re.finditer(r" [-+] 1\b(?!\.)", code):
        yield "off by one", line[: match.start()] + line[match.end() :]
    for match in re.finditer(r"(for \([\w:]+ \w+ = )0;", code):
        yield "off by one", line[: match.end(1)] + "1;" + line[match.end() :]


def candidates(area: str) -> Iterator[Mutant]:
    for file in cpp_files():
        if file not in compile_commands("asan") or not re.match(AREAS[area], file):
            continue
        lines = (ROOT / file).read_text().splitlines()
        for number, (previous, line) in enumerate(itertools.pairwise(lines), start=2):
            for kind, after in edits_of(previous, line):
                yield Mutant(area, kind, file, number, line, after)


def draw(area: str, seed: int) -> list[Mutant]:
    """Shuffles an area's mutants so that the kinds alternate. Some will not compile."""
    by_name = {mutant.name: mutant for mutant in candidates(area)}
    by_kind: dict[str, list[Mutant]] = {}
    for name in sorted(by_name, key=lambda name: hashlib.sha256(f"{seed}{name}".encode()).digest()):
        by_kind.setdefault(by_name[name].kind, []).append(by_name[name])
    rounds = itertools.zip_longest(*(by_kind[kind] for kind in sorted(by_kind)))
    return [mutant for turn in rounds for mutant in turn if mutant is not None]
