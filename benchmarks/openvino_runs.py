"""OpenVINO's side of cnn_benchmark: openvino_runs.py MODEL THREADS RUNS.

For each line of input, the script warms up and prints the median milliseconds of RUNS runs.
"""

import statistics
import sys
import timeit

import numpy
import openvino


def main(model: str, threads: int, runs: int) -> None:
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    for tensor in request.input_tensors:
        tensor.data[:] = numpy.random.default_rng(0).uniform(-1, 1, tensor.data.shape)
    print("ready", flush=True)
    for _ in sys.stdin:
        seconds = timeit.repeat(request.infer, number=1, repeat=runs + 1)
        print(1000 * statistics.median(seconds[1:]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
