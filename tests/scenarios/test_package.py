"""The archive, unpacked elsewhere, and a user's kernels under its harness."""

import os
import time
from pathlib import Path

from custom_project import CustomProject
from sources import ROOT
from support import FAILING_CASE
from variants import BUILDS

LAST_VECTOR = "std::min(kLanes, plane - at)"
ONE_TOO_MANY = "std::min(kLanes, plane - at + 1)"


class Package(CustomProject):
    def unpack(self):
        self.call("cpack", "-B", self.folder / "packed", cwd=BUILDS / "release")
        self.call("cmake", "-E", "tar", "xf", *self.folder.glob("packed/*.tar.zst"))
        [unpacked] = self.folder.glob("temper-*")
        return unpacked

    def check_stands_alone(self, prefix):
        for path in prefix.glob("lib/cmake/Temper/*"):
            self.assertNotIn(str(ROOT), path.read_text(), path)
        bare = {"PATH": os.defpath}
        for program in prefix.glob("lib/temper/*/bin/*"):
            libraries = self.call("ldd", program.resolve(), env=bare).stdout
            for elsewhere in (os.environ["CMAKE_PREFIX_PATH"], str(ROOT), "not found"):
                self.assertNotIn(elsewhere, libraries, program)
        self.call(prefix / "bin/temper", "doctor", env=bare)
        (self.folder / "case.toml").write_text(FAILING_CASE.format(title="Kept"))
        self.call(prefix / "bin/temper", "promote", "case.toml", "--name", "kept", env=bare)
        self.assertTrue((self.folder / "repro/cases/kept.toml").exists())

    def test_a_users_overrun_is_found_minimised_and_kept(self):
        prefix = self.unpack()
        self.check_stands_alone(prefix)
        self.make_project(prefix / "share/temper/examples", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.ctest()

        self.replace("pointwise_conv.cc", LAST_VECTOR, ONE_TOO_MANY)
        self.build()
        start = time.monotonic()
        fuzz = [self.temper, "fuzz", "graph", "--time", "20s", "--seed", "1"]
        findings = self.json_of(*fuzz, status=1)["findings"]
        print(f"found and minimised in {time.monotonic() - start:.0f} s")
        finding = next(item for item in findings if "pointwise_conv.cc" in item["signature"])
        kept = self.json_of(self.temper, "promote", finding["id"], "--name", "last_vector")["case"]
        self.assertEqual(kept, str(self.project / "repro/cases/last_vector.toml"))
        self.assertRegex(Path(kept).read_text(), r"\{\n +\w+ = Conv .*\n\}")
        self.build()
        self.assertRegex(self.ctest(status=8), r"Case.last_vector.asan \(Failed")

        self.replace("pointwise_conv.cc", ONE_TOO_MANY, LAST_VECTOR)
        bisect = self.json_of(self.temper, "replay", "--bisect", kept)  # It builds what it needs.
        self.assertEqual(bisect["verdict"], "good")
        self.build()
        self.assertIn("Case.last_vector.tsan", self.ctest())

        self.replace("fuzzing.cc", "RegisterCustomKernels", "RegisterKernels")
        self.assertIn("YourSourcesMustDefineRegisterCustomKernels", self.build(status=1))
