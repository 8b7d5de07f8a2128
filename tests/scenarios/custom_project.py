"""A user's copy of the example project."""

import shutil

from defects.variants import BUILDS
from sources import ROOT
from support import Scenario


class CustomProject(Scenario):
    def unpack(self):
        """Makes the release archive, unpacks it in the scratch folder, and returns its root."""
        self.call("cpack", "-B", self.folder / "packed", cwd=BUILDS / "release")
        self.call("cmake", "-E", "tar", "xf", *self.folder.glob("packed/*.tar.zst"))
        [unpacked] = self.folder.glob("temper-*")
        return unpacked

    def make_project(self, source=ROOT / "examples", *settings):
        self.project = self.folder / "fuzz" / "project"
        shutil.copytree(source / "custom_kernels", self.project)
        self.temper = self.project / "build/harness/temper"
        compiler = "-DCMAKE_CXX_COMPILER=clang++"
        self.call("cmake", "-G", "Ninja", "-B", "build", compiler, *settings, cwd=self.project)
        self.build()

    def build(self, status=0):
        return self.call("cmake", "--build", "build", cwd=self.project, status=status).stdout

    def ctest(self, status=0):
        command = ["ctest", "--test-dir", "build", "--no-tests=error", "--output-on-failure"]
        return self.call(*command, cwd=self.project, status=status).stdout

    def replace(self, name, old, new):
        text = (self.project / name).read_text()
        self.assertEqual(text.count(old), 1)
        (self.project / name).write_text(text.replace(old, new))
