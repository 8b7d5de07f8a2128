"""A project's kernel that is wrong or never runs, under its own harness and under Temper's."""

import os
from pathlib import Path

from defects.variants import REPLAY_PROGRAMS, Defect, Variant
from support import TEMPER, Scenario

FUZZ = ["fuzz", "graph", "--sanitizer", "asan", "--time", "3s", "--seed", "1", "--jobs", "1"]


class ProjectKernels(Scenario):
    @classmethod
    def setUpClass(cls):
        patch = Defect("project_kernels", Path(__file__).parents[1])
        variant = Variant("project_kernels", [patch])
        variant.build("release", ["temper", *REPLAY_PROGRAMS])
        variant.build("asan", ["fuzz_graph", *REPLAY_PROGRAMS])
        cls.temper = variant.folder / "temper"
        cls.temper.symlink_to(variant.program("release", "temper"))

    def fuzz(self, kernel, status):
        environment = os.environ | {"PROJECT_KERNEL": kernel}
        return self.json_of(self.temper, *FUZZ, env=environment, status=status)

    def test_a_right_kernel_passes(self):
        self.assertEqual(self.fuzz("right", 0)["problems"], [])

    def test_a_kernel_that_always_declines_is_an_error(self):
        [problem] = self.fuzz("declines", 3)["problems"]
        self.assertRegex(problem, "Neg/mine.*it never feels like it")

    def test_a_kernel_of_a_misspelt_operator_is_an_error(self):
        self.assertRegex(self.fuzz("misspelt", 3)["error"], "Matmul/mine.*did you mean 'MatMul'")

    def test_only_the_projects_harness_closes_its_finding(self):
        finding = self.fuzz("wrong", 1)["findings"][0]
        self.assertEqual(finding["kernels"], ["Neg/mine"])

        without_the_kernel = self.json_of(TEMPER, *FUZZ, status=1)
        self.assertEqual(without_the_kernel["fixed"], [])
        for each in (finding, *without_the_kernel["findings"]):
            self.assertTrue(each["replay"].startswith(f"{self.temper} replay "), each)
        [result] = self.json_of(TEMPER, "replay", finding["case"], status=3)["results"]
        self.assertEqual(result["status"], "cannot reproduce here")
        kept = self.json_of(self.temper, "promote", finding["id"], "--into", "cases")["case"]
        self.call(TEMPER, "replay", kept, status=3)
        self.call(self.temper, "replay", kept)

        self.assertIn(finding["id"], [each["id"] for each in self.fuzz("right", 0)["fixed"]])
