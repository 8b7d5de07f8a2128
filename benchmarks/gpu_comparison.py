"""Times ResNet-50, MiniLM and a decoder on a GPU under Temper and PyTorch, and compares the values.

Usage: gpu_comparison.py cuda|simgpu GPU_BENCHMARK FOLDER

With simgpu it rehearses on small inputs, and PyTorch runs on the CPU.
"""

import copy
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy
import torch
from gpu_models import Decoder, MiniLm, resnet50
from torch import Tensor, nn

# An error is the distance from PyTorch's result in fp32, relative to the norm of that. Temper's may
# exceed 1.5 times PyTorch's own, in the same type, by this much.
ALLOWED_ERROR = 1e-4


@dataclass
class Work:
    name: str
    model: nn.Module
    inputs: list[dict[str, Tensor]]  # Each is timed apart.


def all_work(is_real: bool) -> Iterator[Work]:
    batches, side, tokens, words = ([1, 32], 224, 128, 1) if is_real else ([2], 32, 10, 100)
    images = [{"image": torch.randn(batch, 3, side, side)} for batch in batches]
    yield Work("ResNet-50", resnet50(side), images)
    sentences = [
        {
            "ids": torch.randint(300, (batch, tokens)),
            "mask": (torch.arange(tokens) < tokens - 3).long().repeat(batch, 1),
        }
        for batch in batches
    ]
    yield Work("MiniLM", MiniLm(30522 // words), sentences)
    text = {"ids": torch.randint(300, (1, tokens)), "positions": torch.arange(tokens)[None]}
    yield Work("decoder", Decoder(50257 // words), [text])


def run_once(model: nn.Module, inputs: list[Tensor], device: str) -> Tensor:
    if not isinstance(model, Decoder):
        output: Tensor = model(*(tensor.to(device) for tensor in inputs))
        if device == "cuda":
            torch.cuda.synchronize()
        return output
    pasts = model.pasts(0)
    for step in zip(*(tensor.split(1, 1) for tensor in inputs), strict=True):
        logits, *pasts = model(*(tensor.to(device) for tensor in step), *pasts)
        output = logits.cpu()
    return output


def export(model: nn.Module, inputs: dict[str, Tensor], device: str, file: Path) -> None:
    examples = [tensor.to(device) for tensor in inputs.values()]
    names, outputs = list(inputs), ["output"]
    open_axes = {name: {0: "batch"} for name in inputs}
    if isinstance(model, Decoder):
        pasts = model.pasts(2)
        examples = [tensor[:, :1] for tensor in examples] + pasts
        open_axes = {f"past.{i}": {2: "length"} for i in range(len(pasts))}
        names += open_axes
        outputs += [f"present.{i}" for i in range(len(pasts))]
    torch.onnx.export(
        model,
        tuple(examples),
        file,
        input_names=names,
        output_names=outputs,
        dynamic_axes=open_axes,
        opset_version=20,
        dynamo=False,
    )


def time_pytorch(model: nn.Module, inputs: list[Tensor], device: str, runs: int) -> float:
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        run_once(model, inputs, device)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def time_temper(command: list[str], file: Path, inputs: dict[str, Tensor], runs: int) -> float:
    arguments = [str(file), str(runs)]
    for name, tensor in inputs.items():
        numpy.save(file.with_name(name), tensor.cpu().contiguous().numpy())
        arguments.append(f"{name}={file.with_name(name)}.npy")
    return float(subprocess.check_output(command + arguments))


def error_of(actual: Tensor, exact: Tensor) -> float:
    return float((actual.cpu().double() - exact).norm() / exact.norm())


def main(temper_device: str, program: str, folder: Path) -> bool:
    is_real = temper_device == "cuda"
    device = "cuda" if is_real else "cpu"
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    print(f"PyTorch {torch.__version__} on", torch.cuda.get_device_name() if is_real else "the CPU")
    print("model      type     batch  Temper ms  PyTorch ms  ratio  Temper's error  PyTorch's")
    all_match = True
    for work in all_work(is_real):
        single = work.model.to(device).eval()
        runs = (5 if isinstance(single, Decoder) else 50) if is_real else 1
        for dtype in (torch.float32, torch.float16):
            layout = torch.channels_last if dtype == torch.float16 else torch.contiguous_format
            model = copy.deepcopy(single).to(dtype=dtype, memory_format=layout)
            file = folder / f"{work.name}-{str(dtype)[6:]}.onnx"
            for given in work.inputs:
                inputs = {
                    name: x.to(device, dtype, memory_format=layout) if x.is_floating_point() else x
                    for name, x in given.items()
                }
                if given is work.inputs[0]:
                    export(model, inputs, device, file)
                with torch.inference_mode():
                    exact = run_once(single, list(given.values()), device).cpu().double()
                    their_error = error_of(run_once(model, list(inputs.values()), device), exact)
                    theirs = time_pytorch(model, list(inputs.values()), device, runs)
                ours = time_temper([program, temper_device], file, inputs, runs)
                error = error_of(torch.from_numpy(numpy.load(file.with_suffix(".npy"))), exact)
                all_match = all_match and error <= 1.5 * their_error + ALLOWED_ERROR
                print(
                    f"{work.name:10} {str(dtype)[6:]:8} {len(exact):5} {ours:10.2f} {theirs:11.2f}"
                    f" {ours / theirs:6.2f} {error:15.1e} {their_error:10.1e}",
                    flush=True,
                )
    return all_match


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1], sys.argv[2], Path(sys.argv[3])) else "The values differ.")
