"""build.py BUILD [TARGET...] builds targets in build/BUILD, with brief progress messages.

On a terminal, Ninja rewrites one line. In a log it would print a line for each command, so there
this script prints one line for each tenth of the build. The compiler's messages always pass.
"""

import os
import re
import subprocess
import sys


def main() -> int:
    build, *targets = sys.argv[1:]
    command = ["ninja", "-C", f"build/{build}", *targets]
    environment = os.environ | {"NINJA_STATUS": f"[{build} %f/%t] "}
    if sys.stdout.isatty():
        os.execvpe(command[0], command, environment)
    shown_tenths = 0
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, errors="replace", env=environment
    ) as ninja:
        for line in ninja.stdout or []:
            if progress := re.match(rf"\[{build} (\d+)/(\d+)\] ", line):
                done, total = map(int, progress.groups())
                if total >= 10 and 10 * done // total > shown_tenths:
                    shown_tenths = 10 * done // total
                    print(f"Building {build}: {done} of {total}", flush=True)
            elif not re.match("ninja: (Entering directory|no work to do)", line):
                print(line, end="", flush=True)
    return ninja.returncode


if __name__ == "__main__":
    sys.exit(main())
