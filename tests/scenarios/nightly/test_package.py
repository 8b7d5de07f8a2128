"""The unpacked archive, and a user's kernels fuzzed with its harness."""

import os
import re
import shutil
import time
from pathlib import Path

from custom_project import CustomProject
from sources import ROOT
from support import FAILING_CASE

LAST_VECTOR = "std::min(kLanes, plane - at)"
ONE_TOO_MANY = "std::min(kLanes, plane - at + 1)"
PROJECT_HEADER = "cmake_minimum_required(VERSION 3.29)\nproject(Mine LANGUAGES CXX)\n"
DEPENDENCIES = re.findall(
    r"foreach\(temper_dependency ([^)]+)\)", (ROOT / "cmake/dependencies.cmake").read_text()
)[0]


class Package(CustomProject):
    def check_needs_no_checkout_or_toolchain(self, prefix):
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

    def configure(self, prefix, lines, *settings, status=0):
        """Configures the example's sources afresh, with `lines` for their CMakeLists.txt."""
        project = self.folder / "mine"
        shutil.rmtree(project, ignore_errors=True)
        shutil.copytree(prefix / "share/temper/examples/custom_kernels", project)
        (project / "CMakeLists.txt").write_text(PROJECT_HEADER + lines)
        settings += ("-DCMAKE_CXX_COMPILER=clang++", f"-DCMAKE_PREFIX_PATH={prefix}")
        return self.call("cmake", "-GNinja", "-Bbuild", *settings, cwd=project, status=status)

    def test_the_lines_in_the_docs_build(self):
        prefix = self.unpack()
        page = (prefix / "share/temper/docs/custom-kernels.md").read_text()
        self.configure(prefix, re.findall(r"```cmake\n(.*?)```", page, re.DOTALL)[0])
        self.call("cmake", "--build", "mine/build")
        self.call("mine/build/harness/temper", "doctor")

    def test_a_target_that_comes_before_the_package_builds(self):
        lines = """add_library(early STATIC soft_cap.cc)
            find_package(Temper REQUIRED)
            target_link_libraries(early PUBLIC Temper::temper)"""
        self.configure(self.unpack(), lines)
        self.call("cmake", "--build", "mine/build")

    def test_a_missing_dependency_is_fatal_only_if_temper_is_required(self):
        prefix = self.unpack()
        optional = 'find_package(Temper QUIET)\nmessage(STATUS "found: ${Temper_FOUND}")'
        self.assertIn("found: 1", self.configure(prefix, optional).stdout)
        for name in DEPENDENCIES.split():
            missing = f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON"
            self.assertIn("found: 0", self.configure(prefix, optional, missing).stdout, name)
        no_such_build = self.configure(prefix, optional, "-DTEMPER_SANITIZER=msan")
        self.assertIn("found: 0", no_such_build.stdout)
        required = self.configure(prefix, "find_package(Temper REQUIRED)", missing, status=1)
        self.assertIn(name, required.stderr)

    def test_a_users_overrun_is_found_minimized_and_kept(self):
        prefix = self.unpack()
        self.check_needs_no_checkout_or_toolchain(prefix)
        self.make_project(prefix / "share/temper/examples", f"-DCMAKE_PREFIX_PATH={prefix}")

        self.replace("pointwise_conv.cc", LAST_VECTOR, ONE_TOO_MANY)
        self.build()
        start = time.monotonic()
        fuzz = [self.temper, "fuzz", "graph", "--time", "20s", "--seed", "1"]
        findings = self.json_of(*fuzz, status=1)["findings"]
        print(f"found and minimized in {time.monotonic() - start:.0f} s")
        finding = next(item for item in findings if "pointwise_conv.cc" in item["signature"])
        kept = self.json_of(self.temper, "promote", finding["id"], "--name", "last_vector")["case"]
        self.assertEqual(kept, str(self.project / "repro/cases/last_vector.toml"))
        self.assertRegex(Path(kept).read_text(), r"\{\n +\w+ = Conv .*\n\}")
        self.build()
        self.assertRegex(self.ctest(status=8), r"Case.last_vector.asan \(Failed")

        self.replace("pointwise_conv.cc", ONE_TOO_MANY, LAST_VECTOR)
        bisect = self.json_of(self.temper, "replay", "--bisect", kept)  # --bisect rebuilds first.
        self.assertEqual(bisect["verdict"], "good")
        self.build()
        self.assertIn("Case.last_vector.tsan", self.ctest())

        self.replace("fuzzing.cc", "RegisterCustomKernels", "RegisterKernels")
        self.assertIn("YourSourcesMustDefineRegisterCustomKernels", self.build(status=1))
