"""The small models that the tests of the bindings share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import temper

ROOT = Path(__file__).resolve().parents[2]
# The build's folder python/ holds the package.
BUILD = Path(temper.__file__).parents[2]
COMMAND = BUILD / "bin" / "temper"


def model(graph, opset=23):
    return temper.ModelText(f'<ir_version: 11, opset_import: ["" : {opset}]> g {graph}')


def identity(declared):
    return temper.InferenceSession(model(f"({declared} x) => ({declared} x) {{}}", opset=25))


DOUBLE = model("(float[N] x) => (float[N] y) { y = Add (x, x) }")
GATHER = model("(float[3] x, int64[1] i) => (float[1] y) { [pick] y = Gather (x, i) }")
DECODER = model(
    "(float[N] x, float[P] past) => (float[1] sum, float[Q] present) "
    "{ present = Concat <axis = 0> (past, x) sum = ReduceSum (present) }"
)
# It never ends while `go` is true.
LOOP = model(
    '(bool go, float[1] x) => (float[1] y) { y = Loop ("", go, x) <body = '
    "b (int64 i, bool c, float[1] v) => (bool d, float[1] w) { d = Identity (c) w = Neg (v) }> }"
)
ENDLESS = {"go": np.array(True), "x": np.ones(1, np.float32)}


def floats(*values):
    return np.array(values, np.float32)


def double_in_new_session(x):
    return temper.InferenceSession(DOUBLE).run(None, {"x": x})[0]


def run_script(script, status=0):
    """Runs Python in a new process, with the names of this module."""
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
    command = [
        sys.executable,
        "-X",
        "dev",
        "-c",
        "from models import *\n" + textwrap.dedent(script),
    ]
    run = subprocess.run(
        command, capture_output=True, text=True, timeout=60, env=os.environ | {"PYTHONPATH": paths}
    )
    assert run.returncode == status, run.stderr
    return run
