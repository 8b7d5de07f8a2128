"""`make toolchain` on a machine that has no conda, mamba or micromamba."""

import os
from pathlib import Path

from sources import ROOT
from support import Scenario

INSTALLERS = {"conda", "mamba", "micromamba"}
# With an argument, the program reads one element past its array.
PROGRAM = """
#include <iostream>
#include <vector>

int main(int argc, char**) {
  const std::vector<int> values = {1, 2};
  std::cout << values.data()[argc] << "\\n";
}
"""


class Toolchain(Scenario):
    def folder_of_programs_without_installers(self):
        """Links every program on the PATH, except the installers and the present toolchain."""
        links = self.folder / "bin"
        links.mkdir()
        toolchain = Path(os.environ["CMAKE_PREFIX_PATH"]) / "bin"
        for folder in map(Path, os.get_exec_path()):
            if folder == toolchain or not folder.is_dir():
                continue
            for program in folder.absolute().iterdir():
                if program.name not in INSTALLERS and not (links / program.name).is_symlink():
                    (links / program.name).symlink_to(program)
        return links

    def test_it_installs_a_compiler_whose_asan_works(self):
        # Other variables stay, since they may name the proxies and mirrors of this machine.
        from_make = {"CMAKE_PREFIX_PATH", "PYTHONPATH", "MAKEFLAGS", "MAKELEVEL", "MFLAGS"}
        environment = {name: os.environ[name] for name in os.environ.keys() - from_make}
        environment["PATH"] = str(self.folder_of_programs_without_installers())
        environment["XDG_CACHE_HOME"] = str(self.folder / "cache")

        make = ["make", "--silent", "--no-print-directory", "-C", ROOT]
        prefix = Path(self.call(*make, "prefix", env=environment).stdout.strip())
        self.assertTrue(prefix.is_relative_to(self.folder / "cache"), prefix)
        self.call(*make, "toolchain", env=environment)

        environment["PATH"] = f"{prefix}/bin:{environment['PATH']}"
        (self.folder / "main.cc").write_text(PROGRAM)
        flags = ["-std=c++20", "-fsanitize=address", "-fuse-ld=lld", "-o", "main"]
        self.call(prefix / "bin/clang++", "main.cc", *flags, env=environment)
        self.assertEqual(self.call("./main", env=environment).stdout, "2\n")
        overrun = self.call("./main", "overrun", env=environment, status=1)
        self.assertIn("AddressSanitizer: heap-buffer-overflow", overrun.stderr)
