"""Checks the sets of installed headers in cmake/headers.cmake.

Usage: installed_headers.py [COMPILER [FLAG...]]

Without a compiler it checks only the lists: every header exists, includes nothing beyond its own
set and the sets before it, and the public set is small. With one it also compiles each header
alone, and the calls that the docs show, against a folder that holds only the installed headers.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SETS = ["PUBLIC", "KIT", "TESTING"]
MAX_PUBLIC_HEADERS = 30
# Nearly every header includes this one. Its libraries take most of the compile time, so they are
# precompiled.
COMMON_HEADER = "runtime/base/status.h"
# The only headers of other projects that an installed header may include.
LIBRARY_HEADER = re.compile(r"[a-z_]+|absl/.*")

# The calls that the docs show, with only the includes that the docs show.
DOCUMENTED_CALLS = """
#include "kernels/builtin.h"
#include "kernels/cuda/cuda.h"
#include "runtime/graph/builder.h"
#include "runtime/onnx/model.h"
#include "runtime/session/session.h"

using namespace temper;
void RegisterMine(Registry& registry);

absl::Status UseEverything(const Tensor& image) {
  SetVerboseLogging(true);
  auto registry = BuiltinRegistry();
  RegisterMine(*registry);
  ABSL_ASSIGN_OR_RETURN(auto runtime,
                        Runtime::Create(registry, {.streams = 2, .gpu = OpenCuda().value()}));
  ABSL_ASSIGN_OR_RETURN(Graph graph, LoadModel("resnet50.onnx", runtime->allocator().get()));
  ABSL_RETURN_IF_ERROR(SaveModel(GraphBuilder(kMaxOpset).AddOutput("y").Build(), "trained.onnx"));
  graph.optional_inputs.clear();
  ABSL_ASSIGN_OR_RETURN(auto session,
                        Session::Compile(runtime, graph, {.kernels = KernelTier::kReference}));
  Future<std::vector<Tensor>> future = session->Submit(TensorMap{{"image", image}});
  if (absl::IsDeadlineExceeded(future.Wait(absl::Milliseconds(50)))) future.Cancel();
  Engine& engine = runtime->engine();
  engine.Submit({.writes = {engine.NewResource()},
                 .work = [](TaskContext& context) { return context.Check(); }});
  if (runtime->memory_stats().live_bytes == 0) runtime->allocator()->Trim();
  runtime->Close(Unfinished::kDrain);
  return future.Get().status();
}
"""


def read_sets() -> dict[str, list[str]]:
    text = re.sub(r"#.*", "", (ROOT / "cmake/headers.cmake").read_text())
    lists = dict(re.findall(r"set\(TEMPER_(\w+)_HEADERS(.*?)\)", text, re.DOTALL))
    return {name: lists[name].split() for name in SETS}


def includes(header: str) -> list[str]:
    return re.findall(r'^#include ["<](.+?)[">]', (ROOT / header).read_text(), re.MULTILINE)


def reaches(header: str, target: str) -> bool:
    own = (name for name in includes(header) if (ROOT / name).is_file())
    return header == target or any(reaches(name, target) for name in own)


def list_problems(sets: dict[str, list[str]]) -> Iterator[str]:
    if len(sets["PUBLIC"]) > MAX_PUBLIC_HEADERS:
        yield f"there are {len(sets['PUBLIC'])} public headers; the limit is {MAX_PUBLIC_HEADERS}"
    allowed: list[str] = []
    for name, headers in sets.items():
        allowed += headers
        for header in headers:
            if allowed.count(header) > 1:
                yield f"{header} is listed twice"
            if not (ROOT / header).is_file():
                yield f"{header} does not exist"
                continue
            for included in includes(header):
                if included not in allowed and not LIBRARY_HEADER.fullmatch(included):
                    yield f"{header} is in TEMPER_{name}_HEADERS, so it may not include {included}"


def compile_problems(headers: list[str], compiler: list[str], folder: Path) -> Iterator[str]:
    for header in headers:
        (folder / header).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / header, folder / header)
    command = [*compiler, "-std=c++20", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]
    command += ["-Werror", f"-I{folder}"]

    # Only a header that would include these libraries anyway is given them precompiled.
    libraries = folder / "libraries.h"
    libraries.write_text("".join(f"#include <{name}>\n" for name in includes(COMMON_HEADER)))
    precompile = ["-fpch-instantiate-templates", "-xc++-header", "-c", "-o", f"{libraries}.pch"]
    subprocess.run([*command, *precompile, libraries], check=True)

    def check(name: str, source: str, precompiled: bool) -> Iterator[str]:
        flags = ["-include-pch", f"{libraries}.pch"] if precompiled else []
        result = subprocess.run(
            [*command, *flags, "-fsyntax-only", "-xc++", "-"],
            input=source,
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if result.returncode != 0:
            yield f"{name} does not compile alone:\n{result.stderr}"

    for header in headers:
        yield from check(header, f'#include "{header}"\n', reaches(header, COMMON_HEADER))
    yield from check("the code in the docs", DOCUMENTED_CALLS, precompiled=True)


def main() -> int:
    sets = read_sets()
    problems = list(list_problems(sets))
    if not problems and len(sys.argv) > 1:
        with tempfile.TemporaryDirectory() as folder:
            headers = [header for name in SETS for header in sets[name]]
            problems = list(compile_problems(headers, sys.argv[1:], Path(folder)))
    counts = ", ".join(f"{len(headers)} {name.lower()}" for name, headers in sets.items())
    print("\n".join(problems) or f"headers: clean ({counts})")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
