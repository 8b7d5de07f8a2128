"""The `temper` command of the wheel."""

import os
import signal
import sys
from pathlib import Path

from temper._errors import UnavailableError
from temper._harness import find_harness

_OWN_COMMAND = Path(__file__).parent / "_builds" / "release" / "bin" / "temper"
# These need programs that only a harness has, so they are handed to its command.
_NEED_A_HARNESS = "fuzz gate bisect replay reproduce minimize promote export compare doctor".split()
_EXIT_BROKEN_HARNESS = 3


def main() -> None:
    arguments = sys.argv[1:]
    program = str(_OWN_COMMAND)
    if arguments and arguments[0] in _NEED_A_HARNESS and not {"-h", "--help"} & set(arguments):
        try:
            program = find_harness()
        except UnavailableError as error:
            print(f"temper: {error}", file=sys.stderr)
            sys.exit(_EXIT_BROKEN_HARNESS)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *arguments])
