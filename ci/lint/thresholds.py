"""Refuses bare thresholds in the code that ships.

A size at which behavior changes belongs in runtime/base/tuning.h, where a test can shrink it, and a
limit on input in runtime/base/limits.h. This finds a named number, or a large literal, that is
compared or is given to min, max or clamp. If the number is a fact of a format, the hardware or an
algorithm, say so in a comment that begins with "Fixed:", on its line or in the comment above it:

    constexpr int kMaxLinks = 40;  // Fixed: Linux follows as many.
"""

import re
import sys
from collections.abc import Iterator, Mapping

from layers import is_shipped
from sources import ROOT, cpp_files

HOMES = ["runtime/base/tuning.h", "runtime/base/tuning_fields.h", "runtime/base/limits.h"]
# Smaller literals are ranks, positions of inputs and the sizes of elements.
SMALLEST_LITERAL = 16

NOT_CODE = re.compile(r"//.*|/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|(?<!\w)'(?:\\.|[^'\\\n])'")
# An integer that can be a size, and so is neither negative nor the count of a right shift.
NUMBER = re.compile(r"(?<![\w.-])(?<!>> )(?:0x[\da-fA-F']+|\d[\d']*)(?=[uUlLzZ]*(?![\w.']))")
DEFINITION = re.compile(r"\bconst(?:expr)?\s[^;(){}=]*\b(k[A-Z]\w*)\s*(?:=\s*|\{)([^;]*);")
# The formatter puts white space around a comparison, and none inside a template's brackets.
DECISION = re.compile(r"\s[<>]=?\s|\b(?:min|max|clamp|cmp_less\w*|cmp_greater\w*|Smaller)[<(]")
# One operand of &&, || or ?:, or else a statement. Braces after a type's name stay inside.
CLAUSE = re.compile(r"(?:(?<=\w)\{[^{};]*\}|::|(?!&&|\|\|)[^;?:{}])+")


def code_of(text: str) -> str:
    """Returns the text with blanks in the place of its comments, strings and characters."""
    return NOT_CODE.sub(lambda found: " " * len(found[0]), text)


def is_declared_fixed(text: str, start: int, end: int) -> bool:
    """Whether "Fixed:" is on the lines of this range, or in the comment just above them."""
    lines = text.split("\n")
    first, last = text.count("\n", 0, start), text.count("\n", 0, end)
    while first > 0 and lines[first - 1].lstrip().startswith("//"):
        first -= 1
    return any(re.search(r"(//|/\*) Fixed: \w", line) for line in lines[first : last + 1])


def decisions(code: str) -> Iterator[re.Match[str]]:
    """Yields the clauses that compare, or that call min, max or clamp. An opset is no size."""
    for clause in CLAUSE.finditer(code):
        if DECISION.search(clause[0]) and "opset" not in clause[0].lower():
            yield clause


def largest_number(code: str) -> int:
    numbers = [found.replace("'", "") for found in NUMBER.findall(code)]
    values = [int(number, 16 if number.startswith("0x") else 10) for number in numbers]
    shifted = [1 << int(bits) for bits in re.findall(r"\d\}? << (\d+)", code)]
    return max(values + shifted, default=0)


def violations(files: Mapping[str, str]) -> Iterator[str]:
    """Yields a message for each bare threshold. `files` maps each path to its text."""
    codes = {file: code_of(text) for file, text in files.items() if file not in HOMES}
    deciding = {
        file: set(re.findall(r"\bk[A-Z]\w*", " ".join(clause[0] for clause in decisions(code))))
        for file, code in codes.items()
    }
    anywhere = set().union(*deciding.values())
    for file, code in codes.items():
        suspects = []
        for found in DEFINITION.finditer(code):
            # A constant that is made from others is judged where those are defined.
            is_bare = largest_number(found[2]) > 1 and not re.search(r"\bk[A-Z]|\[", found[2])
            if is_bare and found[1] in (anywhere if file.endswith(".h") else deciding[file]):
                suspects.append((found.start(), found.end(), found[1]))
        for clause in decisions(code):
            number = largest_number(clause[0])
            if number >= SMALLEST_LITERAL:
                start = clause.end() - len(clause[0].lstrip())
                suspects.append((start, start + len(clause[0].strip()), str(number)))
        for start, end, what in sorted(suspects):
            if not is_declared_fixed(files[file], start, end):
                line = code.count("\n", 0, start) + 1
                yield f"{file}:{line}: {what} is a bare threshold"


def main() -> int:
    shipped = {file: (ROOT / file).read_text() for file in cpp_files() if is_shipped(file)}
    problems = list(violations(shipped))
    advice = 'Make each a field of Tuning, or give the reason in a comment that begins "Fixed:".'
    print("\n".join([*problems, advice]) if problems else "thresholds: clean")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
