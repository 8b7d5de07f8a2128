import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from models import DOUBLE, floats, identity, model

import temper


class Producer:
    """Offers only DLPack, and perhaps only its form from before version 1."""

    def __init__(self, source, is_old=False):
        self.source, self.is_old = source, is_old

    def __dlpack__(self, **request):
        if self.is_old and request:
            raise TypeError("no arguments")
        return self.source.__dlpack__(**request)


@pytest.mark.parametrize("name", temper.DTYPES)
def test_each_element_type_passes_through(name):
    x = np.array([["é\0", ""], ["\udcff", "b"]], object)
    if name != "string":
        x = np.array([[1, -1], [0, -2]]).astype(temper.DTYPES[name])
    for given in (x, x.T):
        [y] = identity(f"{name}[2,2]").run(None, {"x": given})
        assert y.dtype == x.dtype
        assert y.tolist() == given.tolist() if name == "string" else y.tobytes() == given.tobytes()


def layouts():
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    misaligned = np.frombuffer(b"-" + x.tobytes(), np.float32, offset=1).reshape(4, 6)
    field = np.zeros((4, 6), [("flag", "u1"), ("value", "f4")])
    field["value"] = x
    broadcast = np.broadcast_to(x[1], (3, 6))
    return [x.T, x[::-1, ::-2], x[1:2, 2:3], x[:0], broadcast, misaligned, field["value"]] + [
        x.astype(">f4"),
        x.view(np.matrix),
    ]


@pytest.mark.parametrize("x", layouts())
def test_any_layout_gives_the_right_elements(x):
    session = temper.InferenceSession(model("(float[M,N] x) => (y) { y = Neg (x) }"))
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x)


def test_bools_may_be_any_byte():
    session = temper.InferenceSession(model("(bool[N] x) => (y) { y = Cast <to = 6> (x) }"))
    x = np.array([0, 2, 255, 1], np.uint8).view(bool)
    assert session.run(None, {"x": x})[0].tolist() == [0, 1, 1, 1]
    assert session.run(None, {"x": x[::2]})[0].tolist() == [0, 1]


def test_literals_take_the_declared_type_unless_digits_would_be_lost():
    assert identity("int8[2]").run(None, {"x": [1, 2.0]})[0].dtype == np.int8
    assert identity("float").run(None, {"x": 0.1})[0] == np.float32(0.1)
    assert identity("int64[1]").run(None, {"x": np.ones(1, np.longlong)})[0].dtype == np.int64
    for bad in ([1, 300], [1, 0.5]):
        with pytest.raises(temper.InvalidArgumentError, match="input 'x': .* int8"):
            identity("int8[2]").run(None, {"x": bad})


@pytest.mark.parametrize("x", [["a", "bc"], np.array(["a", "bc"]), np.array([b"a", b"bc"])])
def test_strings_come_in_any_form(x):
    assert identity("string[2]").run(None, {"x": x})[0].tolist() == ["a", "bc"]


def test_sequences_are_lists_and_empty_optionals_none():
    [items] = identity("seq(float[N])").run(None, {"x": [floats(1), [2, 3]]})
    assert [item.tolist() for item in items] == [[1], [2, 3]]
    optional = identity("optional(seq(float[N]))")
    assert optional.run(None, {"x": None}) == [None]
    assert optional.run(None, {"x": [floats(4)]})[0][0] == 4


@pytest.mark.parametrize("wrap", [np.asarray, Producer, lambda x: Producer(x, is_old=True)])
def test_a_run_reads_a_dense_input_in_place_and_then_lets_it_go(wrap):
    runtime = temper.Runtime(threads=1)
    session = temper.InferenceSession(DOUBLE, runtime=runtime)
    x = floats(1, 2)
    tensor = temper.Tensor(wrap(x))
    x[0] = 5
    assert session.run(None, {"x": tensor})[0].tolist() == [10, 4]
    assert session.run(None, {"x": wrap(x)})[0].tolist() == [10, 4]
    lent = weakref.ref(x)
    del x
    assert lent() is not None
    del tensor
    assert lent() is None


def test_an_output_is_the_runtimes_memory_and_keeps_it():
    runtime = temper.Runtime()
    session = temper.InferenceSession(DOUBLE, runtime=runtime)
    [y] = session.run(None, {"x": np.ones(1000, np.float32)})
    view = np.from_dlpack(temper.Tensor(y))[10:]
    y[10] = 7
    del session, y
    gc.collect()
    assert (runtime.live_bytes, view[:2].tolist()) == (4000, [7, 2])
    del view
    assert runtime.live_bytes == 0


def test_read_only_elements_are_shared_and_stay_read_only():
    x = np.frombuffer(floats(1, 2).tobytes(), np.float32)
    assert temper.InferenceSession(DOUBLE).run(None, {"x": Producer(x)})[0].tolist() == [2, 4]
    for tensor in (temper.Tensor(x), temper.Tensor(Producer(x))):
        for array in (tensor.numpy(), np.from_dlpack(tensor)):
            assert np.shares_memory(array, x) and not array.flags.writeable
        assert not np.shares_memory(np.from_dlpack(tensor, copy=True), x)
        with pytest.raises(BufferError, match="read-only"):
            tensor.__dlpack__()


def test_dlpack_carries_strides_and_types_that_numpy_cannot():
    x = np.arange(6, dtype=np.int16).reshape(2, 3)
    assert temper.Tensor(Producer(x.T[::-1])).numpy().tolist() == x.T[::-1].tolist()
    halves = x.astype(ml_dtypes.bfloat16)
    back = temper.Tensor(Producer(temper.Tensor(halves)))
    assert (back.dtype, back.shape) == (halves.dtype, (2, 3))
    assert np.shares_memory(np.asarray(back), halves)


def test_dlpack_refuses_what_it_cannot_carry():
    with pytest.raises(temper.UnsupportedError, match="code 5"):
        temper.Tensor(Producer(np.ones(1, np.complex64)))
    with pytest.raises(BufferError, match="string"):
        np.from_dlpack(temper.Tensor(["a"]))
    capsule = floats(1).__dlpack__()
    again = type("Again", (), {"__dlpack__": lambda self, **request: capsule})()
    temper.Tensor(again)
    with pytest.raises(TypeError, match="unused"):
        temper.Tensor(again)
