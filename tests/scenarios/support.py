"""What the scenarios share: commands, scratch folders and a scratch clone.

A scenario tests a whole workflow from outside. .ci/run runs the scenarios in this folder, and
.ci/nightly runs those in nightly/. Those in slow/ are run by hand.
"""

import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from defects.variants import BUILDS, Defect
from sources import ROOT

TEMPER = BUILDS / "release" / "bin" / "temper"

# This case fails in every build, because it expects an error that never happens.
FAILING_CASE = """format = 1
title = "{title}"
graphs.g = '''<ir_version: 10, opset_import: ["" : 21]>
g (float[2] x) => (float[2] y) {{ y = Relu (x) }}'''
threads = [{{ steps = [{{ do = "run", graph = "g", error = "nothing" }}] }}]
"""


class Scenario(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *command, status=0, **options):
        """Runs a command in the scratch folder. `status` is its exit status, or a tuple of them."""
        options.setdefault("cwd", self.folder)
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
        said = f"{command}\n{run.stdout[-6000:]}{run.stderr[-6000:]}"
        self.assertIn(run.returncode, status if isinstance(status, tuple) else [status], said)
        return run

    def json_of(self, *command, **options):
        return json.loads(self.call(*command, "--json", **options).stdout)


class InScratchClone(Scenario):
    """The scratch folder is a repository whose first commit is the working tree."""

    def setUp(self):
        super().setUp()
        listed = self.call("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout
        for name in listed.split("\0"):
            if (ROOT / name).is_file():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.folder / name)
        self.call("git", "init", "--quiet")
        self.first = self.commit("Start")
        self.temper = self.folder / "build" / "release" / "bin" / "temper"

    def commit(self, subject):
        self.call("git", "add", "--all")
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        self.call("git", *identity, "commit", "--allow-empty", "--quiet", "--message", subject)
        return self.call("git", "rev-parse", "HEAD").stdout.strip()

    def plant(self, name, *flags):
        self.call("git", "apply", *flags, Defect(name).patch)

    def append(self, name, text):
        with open(self.folder / name, "a") as file:
            file.write(text)
