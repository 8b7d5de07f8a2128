"""Checks that the harness uses every function, field and enumerator of the public headers.

Usage: public_api.py BUILD_FOLDER

Clang's syntax tree lists what the public headers of cmake/headers.cmake declare. In a copy of those
headers, each declaration is marked as deprecated, with its name as the message. The code that
generates and runs cases is then parsed against that copy, and its warnings say exactly which
declarations it uses. A use by the runtime itself, by a test or by the case reader does not count.

Two kinds of use give no warning in the harness's own files, and are found apart: a row in a table
of members that a generator walks, and a name of a structured binding.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXEMPTIONS = Path(__file__).with_name("public_api_exemptions.toml")
HARNESS = ("kernels/testing/", "repro/run/", "repro/oracles/", "fuzz/generator/", "fuzz/targets/")
# Headers that name members in a table, each with the loop by which a generator draws them all.
TABLES = {"runtime/base/tuning_fields.h": " : kTuningFields)"}
# Most units include these, so they are parsed only once.
SHARED_HEADERS = ["fuzz/targets/support/case_target.h", "runtime/gpu/gpu.h", "runtime/plan/plan.h"]
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl"}
TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl"}
WARNING = re.compile(r"^(\S+?):\d+:\d+: warning: .* is deprecated: <<(.*)>>", re.MULTILINE)
# A structured binding, and the rest of the function that it is in.
BINDING = re.compile(r"auto& \[([\w,\s]+)\] =(.*?)^\}", re.MULTILINE | re.DOTALL)

Node = dict[str, Any]


@dataclass(frozen=True)
class Declaration:
    name: str  # Such as "Tensor::View". That of an overload ends with its type.
    header: str
    name_end: int  # The offset in the header at which an attribute may stand.


def public_headers() -> list[str]:
    text = re.sub(r"#.*", "", (ROOT / "cmake/headers.cmake").read_text())
    return "".join(re.findall(r"set\(TEMPER_PUBLIC_HEADERS(.*?)\)", text, re.DOTALL)).split()


def read_build(build: Path) -> tuple[list[str], list[str]]:
    """Returns the harness's compiler with the flags that parsing needs, and its compiled units."""
    compiler: list[str] = []
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        sources = [str(unit).removeprefix(f"{ROOT}/")]
        if unit.parent.name == "Unity":
            sources = re.findall(r'^#include "(.+)"', unit.read_text(), re.MULTILINE)
        if sources and sources[0].startswith(HARNESS):
            units.append("".join(f'#include "{source}"\n' for source in sources))
            words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            compiler = compiler or words[:1]
            compiler += [word for word in words if word.startswith(("-D", "-isystem", "-std="))]
    return list(dict.fromkeys(compiler)), units


def name_files(node: Any, current: list[str]) -> None:
    """Clang names a location's file only if it differs from the one before. This names them all."""
    if isinstance(node, dict) and "offset" in node:
        node["file"] = current[0] = node.get("file", current[0])
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            name_files(child, current)


def members(node: Node, scope: str) -> Iterator[tuple[str, Node]]:
    """Yields each public function, field and enumerator in `node`, with its qualified name."""
    kind, name = node.get("kind"), node.get("name", "").split("<")[0]
    if node.get("isImplicit") or "parentDeclContextId" in node:
        return
    if kind in TEMPLATES:
        # The pattern comes before its instantiations.
        pattern = next(child for child in node["inner"] if child["kind"] in FUNCTIONS | SCOPES)
        yield from members(pattern, scope)
    elif kind in SCOPES:
        is_public = node.get("tagUsed") != "class"
        for child in node.get("inner", []):
            if child["kind"] == "AccessSpecDecl":
                is_public = child["access"] == "public"
            elif is_public:
                yield from members(child, "" if name == "temper" else f"{scope}{name}::")
    elif kind in FUNCTIONS:
        # Copying, moving and default construction run no code of Temper's own.
        is_special = "explicitlyDefaulted" in node and name != "operator=="
        if not is_special and not node.get("explicitlyDeleted"):
            yield scope + node["name"].split("<T")[0], node
    elif kind in ("FieldDecl", "EnumConstantDecl"):
        yield scope + name, node


def declarations(compiler: list[str], headers: list[str]) -> list[Declaration]:
    dump = subprocess.run(
        [*compiler, f"-I{ROOT}", "-fsyntax-only", "-Xclang", "-skip-function-bodies"]
        + ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=temper", "-xc++", "-"],
        input="".join(f'#include "{header}"\n' for header in headers),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    trees = json.loads("[" + dump.replace("\n}\n{\n", "\n},\n{\n") + "]")
    name_files(trees, [""])
    found = [
        member for tree in trees if tree.get("name") == "temper" for member in members(tree, "")
    ]
    names = [name for name, _ in found]
    result = []
    for name, node in found:
        location = node["loc"]
        header = location["file"].removeprefix(f"{ROOT}/").removeprefix("./")
        end = location["offset"] + location["tokLen"]
        if node["name"].startswith("operator"):
            end = (ROOT / header).read_bytes().index(b"(", end + 1)
        overload = f" {node['type']['qualType']}" if names.count(name) > 1 else ""
        result.append(Declaration(name + overload, header, end))
    return result


def sources_in(*folders: str) -> list[str]:
    return [file.read_text() for folder in folders for file in (ROOT / folder).rglob("*.cc")]


def walked_tables() -> tuple[str, ...]:
    generators = "".join(sources_in("fuzz/generator"))
    return tuple(header for header, loop in TABLES.items() if loop in generators)


def assigned_through_bindings(declared: list[Declaration]) -> Iterator[str]:
    """Yields the fields that get a value through a binding which repeats their struct's names."""
    names = {declaration.name for declaration in declared}
    scopes = {name.rpartition("::")[0] for name in names}
    for source in sources_in(*HARNESS):
        for binding, body in BINDING.findall(source):
            fields = re.findall(r"\w+", binding)
            assigned = [field for field in fields if re.search(rf"^ +{field} = ", body, re.M)]
            for scope in scopes:
                if all(f"{scope}::{field}" in names for field in fields):
                    yield from (f"{scope}::{field}" for field in assigned)


def used_names(
    compiler: list[str], units: list[str], declared: list[Declaration], folder: Path
) -> set[str]:
    headers = public_headers()
    for header in headers:
        text = (ROOT / header).read_bytes()
        own = [declaration for declaration in declared if declaration.header == header]
        for declaration in sorted(own, key=lambda entry: -entry.name_end):
            mark = f' [[deprecated("<<{declaration.name}>>")]] '.encode()
            text = text[: declaration.name_end] + mark + text[declaration.name_end :]
        (folder / header).parent.mkdir(parents=True, exist_ok=True)
        (folder / header).write_bytes(text)

    def parse(name: str, source: str, *flags: str) -> str:
        # As a header, a unit is parsed without instantiating the library's templates at its end.
        (folder / name).write_text(source)
        command = [*compiler, f"-I{folder}", f"-I{ROOT}", "-fno-caret-diagnostics", *flags]
        result = subprocess.run(
            [*command, "-xc++-header", "-c", name, "-o", f"{name}.pch"],
            cwd=folder,
            stderr=subprocess.PIPE,
            text=True,
        )
        if result.returncode != 0:
            sys.exit("\n".join(line for line in result.stderr.splitlines() if "error" in line))
        return result.stderr

    shared = [*headers, *SHARED_HEADERS]
    output = parse("shared.h", "".join(f'#include "{header}"\n' for header in shared))
    for unit in units:
        output += parse("unit.h", unit, "-include-pch", "shared.h.pch")
    uses = WARNING.findall(output)
    users = HARNESS + walked_tables()
    used = {name for file, name in uses if file.removeprefix(f"{ROOT}/").startswith(users)}
    return used | set(assigned_through_bindings(declared))


def problems(declared: list[Declaration], used: set[str]) -> Iterator[str]:
    exemptions = tomllib.loads(EXEMPTIONS.read_text())
    unused = [declaration for declaration in declared if declaration.name not in used]
    for declaration in unused:
        if not any(fnmatchcase(declaration.name, pattern) for pattern in exemptions):
            yield f"{declaration.header}: no step or generator uses {declaration.name}"
    for pattern, reason in exemptions.items():
        if not reason or not any(fnmatchcase(entry.name, pattern) for entry in unused):
            yield f"{EXEMPTIONS.name}: '{pattern}' has no reason, or exempts nothing that is unused"


def main() -> int:
    compiler, units = read_build(Path(sys.argv[1]))
    headers = public_headers()
    declared = declarations(compiler, headers)
    with tempfile.TemporaryDirectory() as folder:
        found = list(problems(declared, used_names(compiler, units, declared, Path(folder))))
    print("\n".join(found) or f"public API: clean ({len(declared)} declarations)")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
