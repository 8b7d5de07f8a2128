import json
import subprocess
import unittest
import warnings
from pathlib import Path

import numpy as np
import onnx.backend.test
import onnx.parser
import pytest
from models import COMMAND, DOUBLE, floats

import temper


def test_onnxs_runner_passes_the_node_tests_that_the_command_does():
    with warnings.catch_warnings(action="ignore"):
        cases = onnx.backend.test.BackendTest(temper.backend).test_cases
    tests = unittest.defaultTestLoader.loadTestsFromTestCase(cases["OnnxBackendNodeModelTest"])
    passed = set()
    for test in tests:
        name = test.id().rpartition(".")[2]
        if name.endswith("_cpu"):
            test.run(result := unittest.TestResult())
            if result.wasSuccessful() and not result.skipped:
                passed.add(name.removesuffix("_cpu"))
    folder = Path(onnx.backend.test.__file__).parent / "data" / "node"
    checked = json.loads(
        subprocess.run([COMMAND, "check", folder, "--json"], capture_output=True).stdout
    )
    by_command = {
        Path(row["folder"]).name for row in checked["results"] if row["status"] == "passed"
    }
    print(
        f"Of {len(checked['results'])}, the runner passes {len(passed)}, check {len(by_command)}."
    )
    assert len(by_command) > 1700
    for name in by_command - passed:
        check_what_the_runner_cannot(folder / name)


def check_what_the_runner_cannot(test):
    """It takes the length of each item of a sequence, and so refuses even a right scalar."""
    model = onnx.load(test / "model.onnx")
    runner, inputs, expected = onnx.backend.test.BackendTest, [], []
    for kind, values in (("input", inputs), ("output", expected)):
        for index, port in enumerate(getattr(model.graph, kind)):
            runner._load_proto(None, test / f"test_data_set_0/{kind}_{index}.pb", values, port.type)
    with pytest.raises(TypeError, match="Unable to compare"):
        runner.assert_similar_outputs(expected, expected, rtol=0, atol=0)
    [items] = temper.backend.run_model(model, inputs)
    runner.assert_similar_outputs(expected[0], items, rtol=0, atol=0)


def test_runs_a_model_or_a_node():
    model = onnx.parser.parse_model(DOUBLE)
    for inputs in (floats(1), [floats(1)], {"x": floats(1)}):
        assert temper.backend.run_model(model, inputs) == (2,)
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    [y] = temper.backend.run_node(node, [floats(1, 5), np.float32(3)], opset_version=13)
    assert y.tolist() == [1, 3]
    assert not temper.backend.supports_device("CUDA:1")
