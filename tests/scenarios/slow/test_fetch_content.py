"""The example project with Temper's sources, fetched from a git URL."""

from custom_project import CustomProject
from sources import ROOT


class FetchContent(CustomProject):
    def test_the_harness_builds_and_fuzzes_the_new_operator(self):
        self.make_project(ROOT / "examples", f"-DTEMPER_GIT={ROOT.as_uri()}")
        self.ctest()
        result = self.json_of(self.temper, "fuzz", "--time", "40s", "--sanitizer", "both")
        self.assertTrue(all(target["executions"] > 0 for target in result["targets"]))
        corpus = self.folder.glob("campaign/corpus/graph/*")
        self.assertTrue(any("example.SoftCap" in path.read_text() for path in corpus))
