"""The scoreboard, on patches from outside the project."""

import difflib
import json
import sys

from sources import ROOT
from support import Scenario


def patch_of(file, old, new):
    text = (ROOT / file).read_text()
    lines = (text.splitlines(True), text.replace(old, new).splitlines(True))
    return "".join(difflib.unified_diff(*lines, f"a/{file}", f"b/{file}"))


class Scoreboard(Scenario):
    def outcomes(self, status):
        results = self.folder / "results.jsonl"
        flags = ["--seeds", "1", "--seconds", "60", "--no-minimize", "--results", results]
        script = ROOT / "ci/defects/scoreboard.py"
        run = self.call(sys.executable, script, "--patches", ".", *flags, status=status)
        rows = map(json.loads, results.read_text().splitlines())
        return {row["name"]: row["outcome"] for row in rows}, run.stdout

    def test_it_hunts_a_patch_with_no_header_and_windows_line_ends(self):
        patch = patch_of("runtime/memory/allocator.cc", "live_bytes += bytes", "live_bytes += 1")
        (self.folder / "miscount.patch").write_text(patch, newline="\r\n")
        self.assertEqual(self.outcomes(status=0)[0], {"miscount": "found"})

    def test_a_patch_that_does_not_apply_is_named_and_not_stored(self):
        (self.folder / "stale.patch").write_text(
            "--- a/cli/main.cc\n+++ b/cli/main.cc\n@@ -1 +1 @@\n-no such line\n+another\n"
        )
        outcomes, said = self.outcomes(status=1)
        self.assertEqual(outcomes, {})
        self.assertIn("stale: the patch does not apply", said)
