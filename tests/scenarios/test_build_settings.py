"""Where the build looks for headers, where its programs look for libraries, and what CI runs."""

import re
import unittest
from pathlib import Path

from defects.variants import BUILDS
from sources import ROOT
from support import TEMPER, Scenario


class LibrarySearch(Scenario):
    def test_a_library_in_the_current_folder_is_not_loaded(self):
        for name in ("libz.so.1", "libstdc++.so.6"):
            (self.folder / name).write_text("This is no library.")
        self.call(TEMPER, "--version")

    def test_no_program_has_a_relative_search_path(self):
        programs = [path for path in BUILDS.glob("*/bin/**/*") if path.is_file()]
        self.assertIn(TEMPER, programs)
        for program in programs:
            entries = self.call("llvm-objdump", "--private-headers", program).stdout
            for path in re.findall(r"^ *R(?:UN)?PATH +(.*)", entries, re.MULTILINE):
                for folder in path.split(":"):
                    self.assertRegex(folder, r"^(/|\$ORIGIN)", f"{program}: {path}")


@unittest.skipUnless((TEMPER.parent / "lib/libtemper_cuda.so").exists(), "no CUDA back end")
class SystemCudnn(Scenario):
    """cuDNN's headers share a folder with a libc that does not work with the toolchain."""

    def setUp(self):
        super().setUp()
        self.headers = self.folder / "include"
        (self.headers / "bits").mkdir(parents=True)
        for name in ("stdio.h", "features.h", "bits/wordsize.h"):
            (self.headers / name).write_text("#error This is the host's libc.\n")
        self.link_headers("TEMPER_CUDNN_INCLUDE", "cudnn*.h")

    def link_headers(self, variable, pattern):
        cache = (BUILDS / "release/CMakeCache.txt").read_text()
        for header in Path(re.findall(rf"{variable}:\w+=(.*)", cache)[0]).glob(pattern):
            if not (self.headers / header.name).exists():
                (self.headers / header.name).symlink_to(header)

    def configure(self, *settings):
        settings += (f"-DTEMPER_CUDNN_INCLUDE={self.headers}", "-DCMAKE_CXX_COMPILER=clang++")
        return self.call("cmake", "-GNinja", ROOT, "-Bbuild", "-DBUILD_TESTING=OFF", *settings)

    def test_the_back_end_builds(self):
        self.assertIn("CUDA back end: ON", self.configure().stdout)
        self.call("cmake", "--build", "build", "--target", "pch_cuda")

    def test_the_toolkit_may_share_that_folder_too(self):
        self.link_headers("TEMPER_CUBLAS_INCLUDE", "*")
        configured = self.configure(f"-DTEMPER_CUBLAS_INCLUDE={self.headers}")
        self.assertIn("CUDA back end: ON", configured.stdout)
        self.call("cmake", "--build", "build", "--target", "pch_cuda")

    def test_headers_of_another_version_leave_the_back_end_out(self):
        (self.headers / "cudnn.h").unlink()
        (self.headers / "cudnn.h").write_text("#define CUDNN_MAJOR 8\n")
        configured = self.configure()
        self.assertIn("CUDA back end: OFF", configured.stdout)
        self.assertRegex(configured.stderr, r"headers\s+of\s+cuDNN\s+9")


def make_calls(script):
    """Maps each target that a CI script makes to its ARGS, which may be empty."""
    call = r'^part make (\w+)(?: ARGS="(.*)")?'
    return dict(re.findall(call, (ROOT / script).read_text(), re.MULTILINE))


class Workflows(unittest.TestCase):
    def test_every_pull_request_runs_the_tests_and_lint(self):
        workflows = [path.read_text() for path in ROOT.glob(".github/workflows/*.yml")]
        running_all = [text for text in workflows if "- run: .ci/run\n" in text]
        self.assertRegex("".join(running_all), r"\non:\n  pull_request:\n  \w")
        self.assertLessEqual({"test", "lint"}, make_calls(".ci/run").keys())

    def test_the_long_checks_run_in_full_every_night(self):
        workflow = (ROOT / ".github/workflows/nightly.yml").read_text()
        self.assertIn("\n  schedule:\n", workflow)
        self.assertIn("- run: .ci/nightly\n", workflow)
        for target in ("planted", "sweep", "determinism"):
            self.assertEqual(make_calls(".ci/nightly")[target], "")

    def test_ci_runs_every_scenario_outside_slow(self):
        folder = ROOT / "tests/scenarios"
        makefile = (ROOT / "Makefile").read_text()
        [default] = re.findall(r"unittest .*\$\(or \$\(ARGS\),(.*)\)", makefile)
        run = set()
        for script in (".ci/run", ".ci/nightly"):
            for pattern in (make_calls(script)["scenarios"] or default).split():
                run.update(folder.glob(pattern))
        self.assertEqual(run, set(folder.rglob("test*.py")) - set(folder.glob("slow/*")))
