"""Calls the `temper` command of a harness, which has the sanitizer builds that the wheel lacks."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from temper import _native
from temper._errors import InvalidArgumentError, UnavailableError
from temper._model import FilePath, Model, ModelText, contents_of, input_ports, load
from temper._values import to_feed

_EXIT_BAD_INPUT = 2


def _is_program(path: str) -> bool:
    """Tells a harness's command from the script that a wheel installs under the same name."""
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def find_harness() -> str:
    """Returns the command that the variable TEMPER names, or else the first on the PATH."""
    named = os.environ.get("TEMPER")
    for folder in os.get_exec_path():
        found = shutil.which(named or "temper", path=folder)
        if found and _is_program(found):
            return found
    raise UnavailableError(
        f"TEMPER is {named!r}, which is not the command of a harness"
        if named
        else "this needs Temper's harness; run `make install` in a checkout, and put its `temper` "
        "on the PATH or into the variable TEMPER"
    )


def _call(*arguments: str) -> dict[str, Any]:
    command = [find_harness(), arguments[0], "--json", *arguments[1:]]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if not run.stdout.startswith("{"):
        raise UnavailableError(f"{command[0]} ended with status {run.returncode}:\n{run.stderr}")
    report: dict[str, Any] = json.loads(run.stdout)
    if "error" in report:
        is_bad_input = run.returncode == _EXIT_BAD_INPUT
        raise (InvalidArgumentError if is_bad_input else UnavailableError)(report["error"])
    return report


@dataclass(frozen=True)
class Finding:
    """A failure, with the minimized case that the harness has filed for it."""

    id: str
    signature: str
    case: Path
    node: str
    """The node of the given model at which it failed, if that is known."""


def reproduce(
    model: Model,
    inputs: Mapping[str, object] | None = None,
    *,
    directory: FilePath = "campaign",
    seconds: int = 300,
) -> list[Finding]:
    """Tries a model as `temper reproduce` does, and returns what fails. The list may be empty.

    Inputs that are left out are made up. Each finding is minimized for at most `seconds`, and filed
    in the campaign folder `directory`. Meanwhile, the inputs lie in a private temporary folder.
    """
    find_harness()
    with tempfile.TemporaryDirectory(prefix="temper-") as scratch:
        contents = contents_of(model)
        if contents is not None:
            model = Path(scratch, "model.onnxtxt" if isinstance(model, ModelText) else "model.onnx")
            model.write_bytes(contents)
        assert isinstance(model, str | os.PathLike)
        ports = input_ports(load(model)) if inputs else {}
        positions = {name: position for position, name in enumerate(ports)}
        for name, value in to_feed(inputs or {}, ports).items():
            if name not in ports:
                raise InvalidArgumentError(f"there is no input {name!r}; expected {list(ports)}")
            file = Path(scratch, f"input_{positions[name]}.pb")
            _native.write_input_file(os.fsencode(file), ports[name], value)
        report = _call(
            "reproduce",
            os.path.abspath(model),
            *(["--inputs", scratch] if inputs else []),
            *["--dir", os.path.abspath(directory), "--time", f"{seconds}s"],
        )
    return [
        Finding(found["id"], found["signature"], Path(found["case"]), found["node"])
        for found in report["findings"]
    ]


@dataclass(frozen=True)
class ReplayResult:
    """How the replay of a case ended."""

    status: str
    """One of "passed", "failed", "missed a check", "cannot reproduce here" and "error"."""
    message: str
    """A failure's signature and report, or why the case has neither passed nor failed."""


def replay(case: FilePath, *, sanitizer: str | None = None) -> ReplayResult:
    """Runs a case in a fresh process, by default under the sanitizer that found it, or ASan."""
    flags = ["--sanitizer", sanitizer] if sanitizer else []
    [result] = _call("replay", os.path.abspath(case), *flags)["results"]
    parts = [result.get(key) for key in ("signature", "details", "reason", "error")]
    return ReplayResult(result["status"], "\n".join(filter(None, parts)))
