"""Passes CUDA tensors between PyTorch and Temper. It needs both a GPU and PyTorch."""

import numpy as np
import pytest
from models import DECODER, DOUBLE, model

import temper

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

SIZE = 1 << 22


def delay():
    """Queues about 50 ms of work on PyTorch's current stream."""
    torch.cuda._sleep(100_000_000)


@pytest.fixture
def session():
    return temper.InferenceSession(DOUBLE, device="cuda")


def double(session, x):
    return session.run(None, {"x": x}, outputs_on_gpu=True)[0]


@pytest.mark.parametrize("offset", [0, 1])
def test_a_tensor_goes_in_and_out(session, offset):
    x = torch.arange(1000.0, device="cuda")[offset:]
    y = double(session, double(session, x))
    assert y.device == "cuda:0"
    assert torch.equal(torch.from_dlpack(y), 4 * x)
    assert torch.from_dlpack(y).data_ptr() == torch.from_dlpack(y).data_ptr()
    np.testing.assert_array_equal(y.numpy(), 4 * x.cpu().numpy())
    np.testing.assert_array_equal(np.from_dlpack(y, device="cpu"), y.numpy())


def test_an_input_is_read_after_its_producer_has_written_it(session):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(SIZE, device="cuda")
        delay()
        x += 1
        y = double(session, x)
        x += 1
    assert (y.numpy() == 2).all()


def test_an_output_is_not_reused_while_its_consumer_reads_it(session):
    ones = np.ones(SIZE, np.float32)
    shared = torch.from_dlpack(double(session, ones))
    delay()
    copy = shared.clone()
    del shared
    later = [double(session, 3 * ones) for _ in range(4)]
    assert (copy == 2).all()
    assert all((y.numpy() == 6).all() for y in later)


def test_a_consumers_change_reaches_the_next_run(session):
    y = double(session, np.ones(SIZE, np.float32))
    shared = torch.from_dlpack(y)
    delay()
    shared += 1
    assert (double(session, y).numpy() == 6).all()
    delay()
    shared += 1
    assert (y.numpy() == 4).all()


def test_an_empty_output_is_a_tensor_too(session):
    assert double(session, torch.ones(0, device="cuda")).numpy().shape == (0,)


def test_state_eager_operators_and_a_trainer_take_one():
    runtime = temper.Runtime(device="cuda:0")
    x = torch.tensor([1.0, 2.0], device="cuda")
    decoder = temper.InferenceSession(DECODER, runtime=runtime, state={"past": "present"})
    decoder.state["past"] = x
    assert decoder.run(None, {"x": x})[0] == 6
    assert torch.equal(torch.from_dlpack(temper.Eager(runtime).Neg(x).tensor()), -x)
    scaled = model("(float[2] x) => (float[2] y) <float[2] w = {1, 1}> { y = Mul (x, w) }")
    trainer = temper.Trainer(scaled, runtime=runtime, learning_rate=1)
    assert trainer.step({"x": x}) == 3
    assert trainer.weights()["w"].tolist() == [0, -1]


def test_what_cannot_be_read_in_place_is_refused(session):
    x = torch.ones(8, device="cuda")
    with pytest.raises(temper.UnsupportedError, match="input 'x'.*contiguous"):
        double(session, x[::2])
    with pytest.raises(temper.InvalidArgumentError, match="input 'x'.*cuda:0"):
        temper.InferenceSession(DOUBLE).run(None, {"x": x})
    with pytest.raises(temper.InvalidArgumentError, match="no GPU 99"):
        temper.Runtime(device="cuda:99")
