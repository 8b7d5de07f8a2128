import ast
import pickle

import numpy as np
import onnx.parser
import pytest
from models import DECODER, DOUBLE, ENDLESS, GATHER, LOOP, ROOT, floats, model

import temper


def test_takes_a_model_in_each_form(tmp_path):
    proto = onnx.parser.parse_model(DOUBLE)
    path = tmp_path / "é\udcff.onnx"
    path.write_bytes(proto.SerializeToString())
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes()), proto, DOUBLE):
        [y] = temper.InferenceSession(source).run(None, {"x": floats(1, 2)})
        assert y.tolist() == [2, 4]


def test_describes_ports_as_onnx_runtime_does():
    session = temper.InferenceSession(
        model(
            "(float[N,3,?] x, seq(int64[2]) s, optional(string[1]) o, float[1] w) => (y, s, o) "
            "<float[1] w = {2}> { y = Mul (x, w) }"
        )
    )
    assert [(port.name, port.type, port.shape) for port in session.get_inputs()] == [
        ("x", "tensor(float)", ["N", 3, None]),
        ("s", "seq(tensor(int64))", [2]),
        ("o", "optional(tensor(string))", [1]),
    ]
    assert [port.name for port in session.get_outputs()] == ["y", "s", "o"]
    assert [port.name for port in session.get_overridable_initializers()] == ["w"]
    feed = {"x": np.ones((1, 3, 1), np.float32), "s": [], "o": None}
    assert session.run(["o", "s"], feed) == [None, []]
    assert session.run(["y"], feed | {"w": [5]})[0].sum() == 15


def test_cuda_runs_or_says_why_not():
    if "CUDAExecutionProvider" in temper.get_available_providers():
        session = temper.InferenceSession(DOUBLE, device="cuda")
        assert session.run(None, {"x": floats(1)})[0] == 2
    else:
        with pytest.raises(temper.UnavailableError, match="CUDA|NVIDIA|GPU"):
            temper.InferenceSession(DOUBLE, device="cuda")


def test_an_error_names_its_node_and_leaves_the_session_usable():
    session = temper.InferenceSession(GATHER)
    with pytest.raises(ValueError, match="node 'pick' .*index 7") as raised:
        session.run(None, {"x": floats(1, 2, 3), "i": [7]})
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (type(error), error.node, error.op) == (
            temper.InvalidArgumentError,
            "pick",
            "Gather",
        )
    assert session.run(None, {"x": floats(1, 2, 3), "i": [2]})[0] == 3


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, "input 'x' is missing"),
        (None, {"x": floats(1), "z": floats(1)}, "there is no input 'z'"),
        (None, {"x": np.ones(1)}, "wrong element type"),
        (None, {"x": np.ones(1, np.complex64)}, "input 'x': .* complex64"),
        (None, {"x": np.ones((1,) * 13, np.float32)}, "input 'x': .*rank"),
        (None, {"x": None}, "input 'x': .* NoneType"),
        (None, {"x": [[1], [1, 2]]}, "input 'x': .*inhomogeneous"),
        (["z"], {"x": floats(1)}, "no output 'z'; expected 'y'"),
        ("y", {"x": floats(1)}, "list of output names"),
    ],
)
def test_a_bad_run_says_why(names, feed, message):
    with pytest.raises(temper.Error, match=message):
        temper.InferenceSession(DOUBLE).run(names, feed)


@pytest.mark.parametrize(
    ("source", "options", "kind", "message"),
    [
        ("absent.onnx", {}, ValueError, "absent.onnx"),
        ("absent.onnx", {}, FileNotFoundError, "absent.onnx"),
        ("a\0b", {}, ValueError, "NUL"),
        (b"\xff\xff", {}, ValueError, "ONNX|protobuf"),
        (7, {}, TypeError, "expected a path"),
        (model("(float x) => (y) { y = Nope (x) }"), {}, NotImplementedError, "Nope"),
        (DOUBLE, {"device": "tpu"}, ValueError, "'tpu'"),
        (DOUBLE, {"state": "past"}, ValueError, "no input named 'past'"),
        (DOUBLE, {"device": "cpu", "providers": ["CPUExecutionProvider"]}, ValueError, "only one"),
    ],
)
def test_a_bad_session_says_why(source, options, kind, message):
    with pytest.raises(kind, match=message):
        temper.InferenceSession(source, **options)


def test_only_a_missing_model_is_not_found(tmp_path):
    with pytest.raises(FileNotFoundError, match="model.onnx") as raised:
        temper.Trainer(tmp_path / "model.onnx")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    (tmp_path / "model.onnx").write_bytes(b"\xff")
    with pytest.raises(temper.InvalidArgumentError) as raised:
        temper.InferenceSession(tmp_path / "model.onnx")
    assert not isinstance(raised.value, FileNotFoundError)


def test_limits_of_memory_and_time_have_reasons():
    session = temper.InferenceSession(DOUBLE, runtime=temper.Runtime(memory_limit=1 << 16))
    with pytest.raises(MemoryError) as raised:
        session.run(None, {"x": np.ones(1 << 16, np.float32)})
    assert raised.value.reason == "memory_limit"
    with pytest.raises(TimeoutError) as raised:
        temper.InferenceSession(LOOP).run(None, ENDLESS, timeout=0.01)
    assert raised.value.reason == "timeout"


def test_results_outlive_a_closed_session():
    with temper.InferenceSession(DOUBLE) as session:
        [y] = session.run(None, {"x": floats(1)})
    with pytest.raises(temper.FailedPreconditionError) as raised:
        session.run(None, {"x": floats(1)})
    assert (raised.value.reason, y.tolist()) == ("closed", [2])


@pytest.mark.parametrize("pairs", ["past", {"past": "present"}])
def test_state_stays_in_the_session(pairs):
    session = temper.InferenceSession(DECODER, state=pairs)
    other = session.new_state()
    other["past"] = floats(100)
    assert session.state["past"] is None
    assert [session.run(None, {"x": [x]})[0].item() for x in (1, 2)] == [1, 3]
    assert session.submit(None, {"x": [1]}, state=other).result()[0] == 101
    assert session.state["past"].tolist() == [1, 2]
    session.state.reset()
    assert session.run(None, {"x": [5]})[0] == 5
    with pytest.raises(temper.FailedPreconditionError, match="no state"):
        temper.InferenceSession(DOUBLE).new_state()


def test_the_stub_declares_what_the_module_has():
    def declared(body):
        nodes = [node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
        return {node.name: declared(node.body) for node in nodes}

    def present(scope):
        members = {name: member for name, member in vars(scope).items() if name[0] != "_"}
        return {
            name: present(member) if isinstance(member, type) else {}
            for name, member in members.items()
            if callable(member)
        }

    stub = (ROOT / "bindings/python/temper/_native.pyi").read_text()
    assert declared(ast.parse(stub).body) == present(temper._native)
