"""Builds programs with planted defects in them, and leaves the working tree as it is.

A variant is a set of such programs. It recompiles only the unity batches that read a patched file.
Their objects go before the build's libraries on the link line, so the linker skips the originals.
"""

import hashlib
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sources import ROOT, compile_commands, reached_files

BUILDS = ROOT / "build"
CASES = ROOT / "repro" / "cases"
PLANTED = ROOT / "repro" / "planted"
# The last two are for cases that get the runtime through dlopen.
REPLAY_PROGRAMS = ["temper_replay", "temper_replay.so", "temper_host"]
# These hold none of the runtime, but the other programs look for them in their own folder.
UNPATCHED_PROGRAMS = ["llvm-symbolizer", "temper_evaluator"]
# Exit statuses of temper_replay when nothing failed: a check that the case asks for was never made,
# or this host lacks something that the case needs.
MISSED_A_CHECK = 4
SKIPPED = 77


class DoesNotApply(Exception):
    """Git refuses a patch, or the patch changes no file that the programs are built from."""


class DoesNotCompile(Exception):
    """The compiler refuses a patched file."""


@dataclass
class Defect:
    """A patch that plants a bug. The text before its diff may have these lines:

    Case: NAME        a regression case that fails with the patch; one line for each
    Sanitizer: tsan   the build that shows the bug; asan by default
    Target: NAME      the fuzz target that finds the bug; graph by default
    Stated: REASON    no oracle sees the bug, only an expectation that a case states
    """

    name: str
    folder: Path = PLANTED

    def find(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.patch.read_text("utf-8-sig", "replace"), re.MULTILINE)

    @property
    def patch(self) -> Path:
        return self.folder / f"{self.name}.patch"

    @property
    def cases(self) -> list[Path]:
        return [CASES / f"{name}{self.input_ending}" for name in self.find(r"^Case: (\S+)")]

    @property
    def sanitizer(self) -> str:
        return [*self.find(r"^Sanitizer: (\S+)"), "asan"][0]

    @property
    def target(self) -> str:
        return [*self.find(r"^Target: (\S+)"), "graph"][0]

    @property
    def is_in_a_binding(self) -> bool:
        return (ROOT / "fuzz" / "targets" / "bindings" / f"{self.target}.cc").exists()

    @property
    def has_inputs_of_its_own(self) -> bool:
        """Whether the target's inputs are no cases. A target that runs cases has TargetShares."""
        return f'.target = "{self.target}"' not in (ROOT / "fuzz/campaign/targets.h").read_text()

    @property
    def input_ending(self) -> str:
        """temper_replay hands an input with a target in its name to that target's fuzzer."""
        return f".{self.target}.bin" if self.has_inputs_of_its_own else ".toml"

    @property
    def needs_stated_expectation(self) -> bool:
        return bool(self.find(r"^Stated: "))

    @property
    def files(self) -> list[str]:
        return self.find(r"^\+\+\+ b/(\S+)")

    @property
    def is_in_the_build(self) -> bool:
        vendor_files = [
            file for file in self.files if re.search(r"(cuda|cudnn|cublas).*\.cc", file)
        ]
        if self.is_in_a_binding:
            return all(file in compile_commands("asan") for file in self.files)
        return all(file in compile_commands("release") for file in vendor_files)


def select_defects(patterns: list[str], folder: Path = PLANTED) -> list[Defect]:
    """Returns the defects that match (all by default), except those in parts that are not built."""
    names = set()
    for pattern in patterns or ["*"]:
        matches = {path.stem for path in folder.glob(f"{pattern}.patch")}
        names |= matches or sys.exit(f"no such defect: {folder} has no {pattern}.patch")
    defects = [Defect(name, folder) for name in sorted(names)]
    for defect in defects:
        if not any((ROOT / "fuzz" / "targets").rglob(f"{defect.target}.cc")):
            sys.exit(f"{defect.patch}: there is no fuzz target '{defect.target}'")
        if defect.sanitizer not in ("asan", "tsan"):
            sys.exit(
                f"{defect.patch}: the sanitizer is '{defect.sanitizer}'; expected asan or tsan"
            )
    for defect in defects:
        if not defect.is_in_the_build:
            part = "bindings" if defect.is_in_a_binding else "CUDA back end"
            print(f"{defect.name}: skipped, since this build has no {part}")
    return [defect for defect in defects if defect.is_in_the_build]


def run_in(build: str, command: list[str]) -> str:
    return subprocess.check_output(command, cwd=BUILDS / build, text=True)


def with_output(command: list[str], output: Path) -> list[str]:
    at = command.index("-o")
    return [*command[: at + 1], str(output), *command[at + 2 :]]


@cache
def link_command(build: str, program: str) -> list[str]:
    words = shlex.split(run_in(build, ["ninja", "-t", "commands", "-s", f"bin/{program}"]))
    return [
        re.sub(r"--dependency-file=.*", "--dependency-file=/dev/null", word)
        for word in words
        if word not in (":", "&&")
    ]


class Variant:
    """Programs with defects, laid out like build/ so that their `temper` finds the others."""

    def __init__(self, name: str, defects: list[Defect]) -> None:
        self.folder = BUILDS / "planted" / name
        self.files = sorted({file for defect in defects for file in defect.files})
        # ccache does not notice that a newly patched file hides an original that a batch included
        # before. So each set of patched files has a folder, and thus a command, of its own.
        digest = hashlib.sha256(" ".join(self.files).encode()).hexdigest()[:8]
        self.sources = self.folder / f"src-{digest}"
        self.objects: dict[str, str] = {}  # By the command that compiles the original.
        shutil.rmtree(self.folder, ignore_errors=True)
        if not self.files or not all((ROOT / file).is_file() for file in self.files):
            raise DoesNotApply("it must be a diff of existing files, with paths as `git diff` has")
        for file in self.files:
            (self.sources / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / file, self.sources / file)
        for defect in defects:
            directory = f"--directory={self.sources.relative_to(ROOT)}"
            # Reading as text also takes a patch whose editor gave it Windows line ends.
            run = subprocess.run(
                ["git", "apply", directory],
                input=defect.patch.read_text("utf-8-sig", "replace"),
                cwd=ROOT,
                capture_output=True,
                text=True,
            )
            if run.returncode != 0:
                raise DoesNotApply(run.stderr)

    def program(self, build: str, name: str) -> Path:
        return self.folder / build / "bin" / name

    def build(self, build: str, programs: list[str]) -> None:
        (self.folder / build / "bin").mkdir(parents=True, exist_ok=True)
        for name in UNPATCHED_PROGRAMS:
            if not self.program(build, name).exists() and (BUILDS / build / "bin" / name).exists():
                self.program(build, name).symlink_to(BUILDS / build / "bin" / name)
        for program in programs:
            run_in(build, self.link_command(build, program))

    def hide_mutators(self, build: str, fuzzer: str) -> None:
        """Relinks the fuzzer without our mutators, so that libFuzzer uses its own byte edits."""
        link = self.link_command(build, fuzzer)
        [main] = [word for word in link if f"main_{fuzzer}.dir" in word]
        hidden = str(self.folder / build / "main.o")
        hide = ["--wildcard", "--localize-symbol=LLVMFuzzerCustom*"]
        run_in(build, ["llvm-objcopy", *hide, main, hidden])
        run_in(build, [hidden if word == main else word for word in link])

    def build_harness(self, targets: list[str]) -> Path:
        """Builds the programs that triage and these fuzz targets need, and returns `temper`."""
        self.build("release", ["temper", *REPLAY_PROGRAMS])
        for sanitizer in ("asan", "tsan"):
            self.build(sanitizer, [*REPLAY_PROGRAMS, *(f"fuzz_{target}" for target in targets)])
        return self.program("release", "temper")

    def link_command(self, build: str, program: str) -> list[str]:
        """Compiles the program's batches that the patches change, and returns how to link it."""
        link = with_output(link_command(build, program), self.program(build, program))
        batches = {
            command: file
            for file, command in compile_commands(build).items()
            if not reached_files(file).isdisjoint(self.files)
        }
        for command, file in batches.items():
            # An object's path is FOLDER/CMakeFiles/LIBRARY.dir/NAME.o.
            original = shlex.split(command.partition(" -o ")[2])[0]
            archive = re.sub(r"CMakeFiles/(\w+)\.dir/.*", r"lib\1.a", original)
            if original not in link and archive not in link:
                continue
            if command not in self.objects:
                self.objects[command] = str(self.compile(build, file))
            link = [link[0], self.objects[command], *(w for w in link[1:] if w != original)]
        return link

    def compile(self, build: str, file: str) -> Path:
        """Compiles the batch that holds `file`, or the file alone if it is in no batch."""
        output = self.folder / build / f"{file.replace('/', '_')}.o"
        original = shlex.split(compile_commands(build)[file])
        # Reports name the file as they do in a checkout. A defect may leave a variable unused.
        extra = [f"-ffile-prefix-map={self.sources}/=", "-Wno-error", "-w"]
        # A batch, or a Highway file that includes itself, must find the patched files first.
        extra.append(f"-iquote{self.sources}")
        if any(patched.endswith(".h") for patched in self.files):
            # The precompiled header may hold the original, so its text is parsed instead.
            at = original.index("-include-pch") if "-include-pch" in original else None
            original = original if at is None else [*original[: at - 1], *original[at + 3 :]]
        is_alone = original[-1] == str(ROOT / file) and file in self.files
        command = [*original[:-1], str(self.sources / file) if is_alone else original[-1], *extra]
        command = ["ccache", "pch_external_checksum=true", *with_output(command, output)]
        run = subprocess.run(command, cwd=BUILDS / build, capture_output=True, text=True)
        if run.returncode != 0:
            is_diagnostic = re.search(r":\d+:\d+: error: ", run.stderr)
            raise (DoesNotCompile if is_diagnostic else RuntimeError)(run.stderr)
        return output
