"""A pytest plug-in that collects folders of Temper's cases as tests.

    pytest --temper-cases repro/cases

pytest loads it in every run, so it stands outside the package and imports that only to run a case.
"""

from collections.abc import Iterator
from pathlib import Path

import pytest

_FOLDERS = pytest.StashKey[list[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("temper")
    group.addoption(
        "--temper-cases",
        action="append",
        default=[],
        metavar="DIR",
        help="collect the cases in or below this folder",
    )
    group.addoption(
        "--temper-sanitizer",
        choices=["asan", "tsan", "fast"],
        help="replay cases in this build; by default where each was found, or asan",
    )
    parser.addini("temper_cases", "folders whose cases are tests, once pytest enters them", "paths")


def pytest_configure(config: pytest.Config) -> None:
    given = [config.invocation_params.dir / name for name in config.getoption("temper_cases")]
    folders = [folder.resolve() for folder in given + config.getini("temper_cases")]
    for folder in folders:
        if not folder.is_dir():
            raise pytest.UsageError(f"{folder} is no folder of cases")
    config.stash[_FOLDERS] = folders
    config.args = [*config.args, *map(str, given)]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # A campaign keeps the input of a byte-level target as input.bin, and a test as NAME.TARGET.bin.
    is_input = file_path.name == "input.bin" or file_path.match("*.*.bin")
    if (file_path.suffix == ".toml" or is_input) and any(
        file_path.resolve().is_relative_to(folder) for folder in parent.config.stash[_FOLDERS]
    ):
        return CaseFile.from_parent(parent, path=file_path)
    return None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield CaseItem.from_parent(self, name=self.path.stem)


class CaseItem(pytest.Item):
    def runtest(self) -> None:
        import temper

        try:
            result = temper.replay(self.path, sanitizer=self.config.getoption("temper_sanitizer"))
        except temper.Error as error:
            result = temper.ReplayResult("error", str(error))
        if result.status == "cannot reproduce here":
            pytest.skip(result.message)
        if result.status != "passed":
            pytest.fail(f"{result.status}: {result.message}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
