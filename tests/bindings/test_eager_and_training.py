import subprocess

import numpy as np
import pytest
from models import COMMAND, floats, model

import temper

CLASSIFIER = model("(float[N,2] x) => (y) <float[2,2] w = {0, 0, 0, 0}> { y = MatMul (x, w) }")
BATCH = {"x": np.eye(2, dtype=np.float32), "labels": [1, 0]}


def test_eager_operators_take_each_kind_of_attribute():
    eager = temper.Eager()
    x = eager.tensor(np.array([[1, -2], [3, 4]], np.float32))
    y = eager.Transpose(eager.LeakyRelu(x, alpha=0.5), perm=(1, 0))
    assert (y.shape, y.dtype, y.numpy().tolist()) == ((2, 2), np.float32, [[1, 3], [-1, 4]])
    assert np.asarray(eager.Einsum(x, equation="ii")) == 5
    assert np.from_dlpack(eager.Clip(x, None, np.float32(1))).max() == 1
    assert eager.ConstantOfShape([2], value=np.array([7])).fetch().result().tolist() == [7, 7]
    assert eager.Constant(value_floats=[1, 0.5]).numpy().tolist() == [1, 0.5]


def test_python_numbers_take_the_type_that_the_operator_ties_them_to():
    eager = temper.Eager()
    x, mask = floats(1, 2), np.array([True, False])
    for result, dtype, expected in [
        (eager.Add(x, 1.0), np.float32, [2, 3]),
        (eager.Sub(3, eager.tensor(x)), np.float32, [2, 1]),
        (eager.Max(x, 0, [1.5, 1.5]), np.float32, [1.5, 2]),
        (eager.Where(mask, 0, x), np.float32, [0, 2]),
        (eager.Clip(x, None, 1), np.float32, [1, 1]),
        (eager.Mul(x.astype(np.int8), 2.0), np.int8, [2, 4]),
        (eager.Gather(x, [1]), np.float32, [2]),
        (eager.Resize(x, None, [2.0]), np.float32, [1, 1, 2, 2]),
    ]:
        assert (result.dtype, result.numpy().tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("dtype", "number"),
    [
        ("i4", 0.5),
        ("i4", float("nan")),
        ("u1", -1),
        ("f2", 1e6),
        ("f2", 1e-12),
        ("f4", np.float64(1)),
    ],
)
def test_an_eager_operand_is_not_spoiled_to_fit(dtype, number):
    with pytest.raises(temper.InvalidArgumentError):
        temper.Eager().Add(np.ones(1, dtype), number)


def test_an_update_in_place_leaves_a_snapshot_alone():
    eager = temper.Eager()
    x = eager.tensor(floats(1, 2))
    before = x.snapshot()
    eager.issue("Add", [x, x], outputs=[x])
    halves = eager.issue("Split", [x], {"num_outputs": 2}, outputs=[None, None])
    assert [half.numpy().item() for half in halves] == [2, 4]
    assert before.numpy().tolist() == [1, 2]


def test_eager_errors_come_when_issuing_or_reading():
    eager = temper.Eager()
    with pytest.raises(temper.UnsupportedError, match="Nope"):
        eager.Nope(floats(1))
    with pytest.raises(temper.InvalidArgumentError, match="too large"):
        eager.Softmax(floats(1), axis=1 << 70)
    with pytest.raises(temper.InvalidArgumentError, match="attribute 'axis'"):
        eager.Softmax(floats(1), axis=None)
    picked = eager.Gather(floats(1), [5])
    with pytest.raises(temper.InvalidArgumentError) as raised:
        picked.numpy()
    assert raised.value.op == "Gather"


def test_a_training_step_follows_the_gradient():
    trainer = temper.Trainer(CLASSIFIER, labels="labels", learning_rate=1)
    assert trainer.step(BATCH) == pytest.approx(np.log(2))
    np.testing.assert_allclose(trainer.weights()["w"], [[-0.25, 0.25], [0.25, -0.25]])


def test_a_trainer_resumes_and_exports(tmp_path):
    first, second = (
        temper.Trainer(CLASSIFIER, labels="labels", optimizer="adam", learning_rate=0.1)
        for _ in range(2)
    )
    with pytest.raises(FileNotFoundError):
        second.load(tmp_path / "run.safetensors")
    first.step(BATCH)
    first.save(tmp_path / "run.safetensors")
    second.load(tmp_path / "run.safetensors")
    assert (second.step(BATCH), second.steps) == (first.step(BATCH), 2)
    second.export(tmp_path / "trained.onnx")
    [scores] = temper.InferenceSession(tmp_path / "trained.onnx").run(None, {"x": BATCH["x"]})
    assert scores.argmax(axis=1).tolist() == BATCH["labels"]


def test_a_trainer_replaces_only_files_of_the_kind_that_it_writes(tmp_path):
    trainer = temper.Trainer(CLASSIFIER, labels="labels")
    np.save(tmp_path / "cat.npy", floats(1))
    (tmp_path / "flowers.csv").write_text("length,label\n1,0\n")
    header = b'{"__metadata__":{"format":"pt"}}'
    (tmp_path / "foreign.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    foreign = list(tmp_path.iterdir())
    checkpoint, exported = tmp_path / "run.safetensors", tmp_path / "trained.onnx"
    checkpoint.touch()
    for _ in range(2):
        trainer.save(checkpoint)
        trainer.export(exported)
    for write, other in ((trainer.save, exported), (trainer.export, checkpoint)):
        for file in [*foreign, other]:
            before = file.read_bytes()
            with pytest.raises(temper.InvalidArgumentError, match="exists and is not a"):
                write(file)
            assert file.read_bytes() == before


def test_a_trainer_and_the_command_resume_each_others_checkpoints(tmp_path):
    (tmp_path / "model.onnxtxt").write_text(CLASSIFIER)
    np.save(tmp_path / "x.npy", BATCH["x"])
    np.save(tmp_path / "y.npy", BATCH["labels"])
    trainer = temper.Trainer(CLASSIFIER, labels="labels", optimizer="adam")
    trainer.step(BATCH)
    trainer.save(tmp_path / "run.safetensors")
    del trainer  # It holds the checkpoint's lock.
    flags = "--data x.npy --labels y.npy --epochs 1 --checkpoint run.safetensors"
    subprocess.run([COMMAND, "train", "model.onnxtxt", *flags.split()], cwd=tmp_path, check=True)
    trainer = temper.Trainer(CLASSIFIER, labels="classes", optimizer="adam")
    trainer.load(tmp_path / "run.safetensors")
    assert trainer.steps == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "best"}, "expected one of sgd"),
        ({"beta1": 0.5}, "'sgd' has no hyperparameter 'beta1'"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"nesterov": True}, "momentum"),
        ({"parameters": ["v"]}, "'v'"),
    ],
)
def test_a_bad_trainer_says_why(options, message):
    with pytest.raises(temper.InvalidArgumentError, match=message):
        temper.Trainer(CLASSIFIER, **options)
