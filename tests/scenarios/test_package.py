"""The example project, built against the unpacked archive."""

from custom_project import CustomProject


class Example(CustomProject):
    def test_the_example_builds_and_passes_its_tests(self):
        prefix = self.unpack()
        self.make_project(prefix / "share/temper/examples", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.assertRegex(self.ctest(), r"Case\.\w+\.asan \.* +Passed")
