"""Checks docs/promises.md: each promise names oracles and planted defects that exist.

A signature such as `kind: place` exists if the harness's sources have it as a string. It may also
be put together there, from a string that begins with "kind: " and one that is "place".

A promise that no planted defect breaks has a dash instead. Those rows pass, and are counted.
"""

import re
import sys
from collections.abc import Iterator

from sources import ROOT, cpp_files

PAGE = "docs/promises.md"
HEADER = ["promise", "oracle", "planted defect"]
NO_DEFECT = "—"
HARNESS = ("sanitizers/", "repro/", "fuzz/")
# The first word of these signatures comes from a sanitizer's report, so no source has it.
SANITIZER_KINDS = {
    "data-race",
    "double-free",
    "heap-buffer-overflow",
    "heap-use-after-free",
    "signed-integer-overflow",
    "stack-use-after-return",
    "stack-use-after-scope",
    "use-after-poison",
}


def harness_strings() -> set[str]:
    texts = ((ROOT / file).read_text() for file in cpp_files() if file.startswith(HARNESS))
    return {string for text in texts for string in re.findall(r'"((?:[^"\\\n]|\\.)*)"', text)}


def can_be_given(signature: str, strings: set[str]) -> bool:
    kind, _, place = signature.partition(": ")
    has_kind = any(string == kind or string.startswith(f"{kind}:") for string in strings)
    if not place:
        return has_kind or kind in SANITIZER_KINDS
    return signature in strings or (f"{kind}: " in strings and place in strings)


def row_problems(cells: list[str], strings: set[str]) -> Iterator[str]:
    if len(cells) != len(HEADER) or not cells[0]:
        yield "expected a promise, an oracle and a planted defect"
        return
    signatures, defects = (re.findall(r"`(.+?)`", cell) for cell in cells[1:])
    if not signatures:
        yield "expected a signature between backquotes"
    if not defects and cells[2] != NO_DEFECT:
        yield f"expected a planted defect between backquotes, or {NO_DEFECT}"
    for signature in signatures:
        if not can_be_given(signature, strings):
            yield f"no oracle gives the signature '{signature}'"
    for defect in defects:
        if not (ROOT / "repro/planted" / f"{defect}.patch").is_file():
            yield f"repro/planted/{defect}.patch does not exist"


def page_problems(text: str, strings: set[str]) -> Iterator[str]:
    rows = -1  # How many lines of a table the current area has had, or -1 before the first area.
    promises: set[str] = set()
    lines = [*text.splitlines(), "## The end"]
    for number, line in enumerate(lines, start=1):
        found: list[str] = []
        if line.startswith("## "):
            found = ["the area before this line has no promise"] if 0 <= rows <= 2 else []
            rows = 0
        elif line.startswith("|"):
            cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            if rows < 0 or (rows == 0 and [cell.lower() for cell in cells] != HEADER):
                found = [f"expected a heading, and then a table of {', '.join(HEADER)}"]
            elif rows >= 2:
                found = list(row_problems(cells, strings))
                found += ["this promise has a row already"] if cells[0] in promises else []
                promises.add(cells[0])
            rows += rows >= 0
        yield from (f"{PAGE}:{number}: {problem}" for problem in found)


def main() -> int:
    text = (ROOT / PAGE).read_text()
    problems = list(page_problems(text, harness_strings()))
    unproven = len(re.findall(rf"\| *{NO_DEFECT} *\|$", text, re.MULTILINE))
    print("\n".join(problems) or f"promises: clean ({unproven} have no planted defect)")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
