"""Checks the layout of the C++ files.

Each file must be in a known folder, and may include only earlier layers. The code that users ship
may not depend on the harness, and inference may not depend on training.
"""

import re
import sys
from collections.abc import Iterator

from sources import LAYERS, ROOT, cpp_files, includes, own_includes

# A file may include its own folder, earlier folders of its layer, and earlier layers.
FOLDERS = {
    "runtime": "base memory tensor engine gpu graph op passes plan session autodiff formats onnx "
    "train data cluster serve",
    "kernels": "common cuda backends ops fusions testing",
    "bindings": "common c python",
    "sanitizers": "config reports logs seams explore crash gtest",
    "repro": "case launch oracles run worker triage explore",
    "fuzz": "generator targets campaign report",
}
# A test is in a folder named after the layer that it tests. Shared test code is in support/.
TEST_FOLDERS = [*FOLDERS, "cli", "support"]
# These files are in no subfolder of their layer. They may include what kernels/fusions may.
LOOSE_FILES = ["kernels/builtin.h", "kernels/builtin.cc"]

THREAD_USERS = r"runtime/base/(threading|process)\.|(?!runtime|kernels)"
# Headers that are slow to compile or unsafe under TSan, and the only files that may include them.
CONFINED = {
    r"onnx/|google/protobuf/": r"runtime/onnx/|repro/case/onnx/|tests/",
    r"oneapi/": r"kernels/backends/onednn/|kernels/ops/.*_onednn\.cc",
    r"cuda_runtime|cudnn|cublas": r"kernels/backends/cuda/",
    r"onnxruntime": r"tests/support/peer/|repro/worker/programs/evaluator\.cc",
    r"nanobind/|numpy/|Python\.h": r"bindings/python/|fuzz/targets/bindings/",
    r"httplib|grpcpp/|openssl/|arrow/|parquet/|archive": r"adapters/",
    r"dlpack/": r"bindings/python/dlpack\.cc",
    r"(thread|mutex|condition_variable|atomic)$": THREAD_USERS,
}


def folder_of(file: str) -> str:
    """The name of the folder directly below the layer, or "" for a file directly in the layer."""
    parts = file.split("/")
    return parts[1] if len(parts) > 2 else ""


def is_in_a_known_folder(file: str) -> bool:
    layer = file.split("/")[0]
    if layer == "tests":
        return folder_of(file) in TEST_FOLDERS
    return layer not in FOLDERS or file in LOOSE_FILES or folder_of(file) in FOLDERS[layer].split()


def rank(file: str) -> tuple[int, int]:
    layer = file.split("/")[0]
    folders = FOLDERS.get(layer, "").split()
    # A generator is in its operator's folder, but counts as a part of kernels/testing.
    folder = "testing" if file.endswith("_gen.cc") else folder_of(file)
    if file in LOOSE_FILES:
        folder = "fusions"
    return LAYERS.index(layer), folders.index(folder) if folder in folders else 0


def is_shipped(file: str) -> bool:
    for_tests = file.startswith("kernels/testing/") or file.endswith("_gen.cc")
    return file.startswith(("runtime/", "kernels/", "bindings/")) and not for_tests


def is_training(file: str) -> bool:
    return file.startswith(
        ("runtime/train/", "runtime/data/", "runtime/cluster/", "bindings/python/trainer.")
    )


def violations(file: str) -> Iterator[str]:
    if not is_in_a_known_folder(file):
        yield "is in no folder of the layout; see docs/architecture.md"
    for name in own_includes(file):
        if is_shipped(file) and not is_shipped(name):
            yield f"ships, but includes the test-only {name}"
        elif rank(name) > rank(file):
            yield f"includes {name}, which is in a later layer"
        elif is_shipped(file) and is_training(name) and not is_training(file):
            yield f"is part of inference, but includes {name}"
    for name in includes(file):
        for headers, files in CONFINED.items():
            if re.match(headers, name) and not re.match(files, file):
                yield f"may not include {name}"
    if is_shipped(file) and "FUZZING" in (ROOT / file).read_text():
        yield "ships, but depends on whether it is being fuzzed"


def main() -> int:
    problems = [f"{file}: {problem}" for file in cpp_files() for problem in violations(file)]
    print("\n".join(problems) or "layers: clean")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
