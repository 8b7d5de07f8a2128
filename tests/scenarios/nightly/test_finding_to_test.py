"""A finding becomes a regression test, and bisecting finds the commit that caused it."""

import shutil

from defects.variants import Defect
from support import TEMPER, InScratchClone

DEFECT = "pool_divides_by_height"
EXPORTED_TARGET = """
add_executable(exported exported_test.cc)
target_link_libraries(exported temper_repro GTest::gtest_main)
"""


class FindingToTest(InScratchClone):
    def expect_tests(self, signature):
        fail = signature is not None
        self.call("make", "asan", "TARGETS=temper_replay fuzz_graph exported")
        ctest = ["ctest", "--test-dir", "build/asan", "--no-tests=error", "-R", r"^Case\.promoted$"]
        self.call(*ctest, status=8 if fail else 0)
        exported = self.call("build/asan/bin/exported", status=int(fail))
        reports = self.json_of(self.temper, "triage", "-", input=exported.stderr, status=int(fail))
        self.assertEqual([group["signature"] for group in reports["groups"]], [signature] * fail)

    def test_promoted_and_exported_tests_fail_only_with_the_defect(self):
        self.plant(DEFECT)
        self.call("make", "release", "TARGETS=temper")
        self.call("make", "asan", "TARGETS=fuzz_graph temper_replay")
        # The search is seeded, but how far it gets in a given time is not.
        for seed in range(1, 20):
            summary = self.fuzz(seed)
            if summary["findings"]:
                break
        finding = summary["findings"][0]
        self.assertEqual((finding["failures"], finding["minimal"]), (finding["runs"], True))

        self.call(self.temper, "promote", finding["id"], "--name", "promoted")
        self.call(self.temper, "export", finding["id"], "--output", "tests/exported_test.cc")
        self.append("tests/CMakeLists.txt", EXPORTED_TARGET)
        self.expect_tests(finding["signature"])

        self.plant(DEFECT, "--reverse")
        self.expect_tests(signature=None)
        after = self.json_of(self.temper, "fuzz", "graph", "--time", "2s")
        self.assertIn(finding["id"], [fixed["id"] for fixed in after["fixed"]])

    def fuzz(self, seed):
        flags = ["--time", "15s", "--seed", str(1000 * seed)]
        return self.json_of(self.temper, "fuzz", "graph", *flags, status=(0, 1))

    def test_bisect_names_the_commit_past_one_that_does_not_build(self):
        source = Defect(DEFECT).files[0]
        self.commit("Change nothing")
        self.append(source, "#error broken\n")
        broken = self.commit("Break the build")
        self.call("git", "checkout", self.first, "--", source)
        self.commit("Repair the build")
        self.plant(DEFECT)
        culprit = self.commit("Plant the defect")
        self.commit("Change nothing again")

        case = shutil.copy(Defect(DEFECT).cases[0], self.folder / "untracked.toml")
        self.call("git", "bisect", "start", "HEAD", self.first)
        self.call("git", "bisect", "run", TEMPER, "replay", "--bisect", "--builds", "build", case)
        log = self.call("git", "bisect", "log").stdout
        self.assertIn(f"git bisect skip {broken}", log)
        self.assertIn(f"first bad commit: [{culprit}]", log)
