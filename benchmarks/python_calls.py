"""Times calls from Python, beside ONNX Runtime's in the same process.

It gives the time of a call on a model of one node, and how the throughput of one session grows from
one Python thread to two. Each session has one thread of its own. The two runtimes take turns, and
each figure is the median of the rounds.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnx.parser
import onnxruntime

import temper

Call = Callable[[], object]
WIDTH = 256
LAYERS = " ".join(f"p{i} = MatMul (v{i}, v0) v{i + 1} = Relu (p{i})" for i in range(4))


def calls_of(graph: str, feed: dict[str, object]) -> dict[str, Call]:
    header = '<ir_version: 10, opset_import: ["" : 21]> g '
    model = onnx.parser.parse_model(header + graph).SerializeToString()
    calls: dict[str, Call] = {}
    for module in (temper, onnxruntime):
        options = module.SessionOptions()
        options.intra_op_num_threads = 1
        session = module.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        calls[module.__name__] = partial(session.run, None, feed)
    return calls


def calls_per_second(call: Call, seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        for _ in range(10):
            call()
        count += 10
    return count / elapsed


def microseconds(call: Call, seconds: float) -> float:
    return 1e6 / calls_per_second(call, seconds)


def gain_of_two_threads(call: Call, seconds: float) -> float:
    with ThreadPoolExecutor(2) as pool:
        one = pool.submit(calls_per_second, call, seconds).result()
        return sum(pool.map(calls_per_second, [call] * 2, [seconds] * 2)) / one


def report(
    title: str, measure: Callable[[Call], float], calls: dict[str, Call], rounds: int
) -> None:
    rows = [[measure(call) for call in calls.values()] for _ in range(rounds + 1)][1:]
    print(title)
    for name, values in zip(calls, zip(*rows, strict=True), strict=True):
        median = statistics.median(values)
        print(f"  {name:12} {median:5.2f}   ({min(values):.2f} to {max(values):.2f})")
    print(f"  {'ratio':12} {statistics.median(ours / theirs for ours, theirs in rows):5.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.2, help="the time of one measurement")
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    print(f"ONNX Runtime {onnxruntime.__version__}, {cores} cores, load {os.getloadavg()[0]:.1f}")
    report(
        "Microseconds for a call of one Relu on four floats",
        partial(microseconds, seconds=arguments.seconds),
        calls_of("(float[4] x) => (float[4] y) { y = Relu (x) }", {"x": np.ones(4, np.float32)}),
        arguments.rounds,
    )
    if cores < 2:
        print("Skipped two threads, which need two cores.")
        return
    square = f"float[{WIDTH},{WIDTH}]"
    report(
        f"Two threads' throughput over one's, on four products of {square}",
        partial(gain_of_two_threads, seconds=arguments.seconds),
        calls_of(
            f"({square} v0) => ({square} v4) {{ {LAYERS} }}",
            {"v0": np.eye(WIDTH, dtype=np.float32)},
        ),
        arguments.rounds,
    )


if __name__ == "__main__":
    main()
