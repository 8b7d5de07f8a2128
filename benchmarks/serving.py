"""Measures `temper serve` on MiniLM, with NVIDIA's tritonclient as its clients.

Usage: serving.py TEMPER MODEL [SECONDS]

The clients are threads of this process, and share the machine with the server.
"""

import http.client
import json
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnxruntime
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

CLIENTS = 16
OUTPUT = "last_hidden_state"
Array = npt.NDArray[Any]
Feed = dict[str, Array]


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    address: str
    model: str

    def infer(self, client: triton.InferenceServerClient, feed: Feed, binary: bool = True) -> Array:
        inputs = [
            triton.InferInput(name, ids.shape, "INT64").set_data_from_numpy(ids, binary)
            for name, ids in feed.items()
        ]
        outputs = [triton.InferRequestedOutput(OUTPUT, binary)]
        return np.asarray(client.infer(self.model, inputs, outputs=outputs).as_numpy(OUTPUT))

    def resident_megabytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) >> 10


@contextmanager
def serve(temper: str, model: str, *flags: str) -> Iterator[Server]:
    command = [temper, "serve", model, "--port", "0", *flags]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr is not None
        try:
            yield Server(
                process, process.stderr.readline().split("//")[1].strip(), Path(model).stem
            )
        finally:
            process.terminate()


def sentence(random: np.random.Generator, tokens: int) -> Feed:
    ids = random.integers(1000, 30000, (1, tokens))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def on_threads(count: int, client: Callable[[int], Counter[str]]) -> Counter[str]:
    with ThreadPoolExecutor(count) as pool:
        return sum(pool.map(client, range(count)), Counter())


def requests_a_second(server: Server, lengths: range, seconds: float) -> float:
    def call(seed: int) -> Counter[str]:
        random, client = np.random.default_rng(seed), triton.InferenceServerClient(server.address)
        answered = 0
        while (now := time.monotonic()) < start + seconds:
            server.infer(client, sentence(random, int(random.choice(lengths))))
            answered += now > start
        client.close()
        return Counter(answered=answered)

    # The first two seconds make the plans.
    start = time.monotonic() + 2
    return on_threads(CLIENTS, call)["answered"] / seconds


def compare_values(server: Server, model: str) -> None:
    reference = onnxruntime.InferenceSession(model)

    def call(seed: int) -> Counter[str]:
        client, feed = (
            triton.InferenceServerClient(server.address),
            sentence(np.random.default_rng(seed), 12),
        )
        expected = reference.run([OUTPUT], feed)[0]
        for binary in [False, True] * 4:
            np.testing.assert_allclose(server.infer(client, feed, binary), expected, atol=1e-4)
        client.close()
        return Counter(right=8)

    print(
        f"{on_threads(CLIENTS, call)['right']} replies in JSON and in binary equal ONNX Runtime's"
    )


def stop_under_load(server: Server) -> None:
    """Each client goes on until it is refused. Only a closed port may leave one without a reply."""

    def call(seed: int) -> Counter[str]:
        random, client = np.random.default_rng(seed), triton.InferenceServerClient(server.address)
        outcomes: Counter[str] = Counter()
        try:
            while True:
                server.infer(client, sentence(random, 12))
                outcomes["answered"] += 1
                if seed == 0 and outcomes["answered"] == 20:
                    server.process.send_signal(signal.SIGTERM)
        except InferenceServerException as error:
            outcomes[f"refused with {error.status()}"] += 1
        except (OSError, http.client.HTTPException) as error:
            outcomes[type(error).__name__] += 1
        client.close()
        return outcomes

    outcomes = dict(on_threads(CLIENTS, call))
    print(f"SIGTERM under load: {outcomes}, exit status {server.process.wait()}")


def overload(server: Server, seconds: float) -> None:
    """Each client sends again a quarter of a second after a refusal."""
    feed = sentence(np.random.default_rng(0), 128)
    inputs = [
        {"name": name, "datatype": "INT64", "shape": ids.shape, "data": ids.tolist()}
        for name, ids in feed.items()
    ]
    body = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}})
    samples: list[int] = []

    def call(number: int) -> Counter[str]:
        statuses: Counter[str] = Counter()
        while time.monotonic() < end:
            if number == 0:
                time.sleep(seconds / 6)
                samples.append(server.resident_megabytes())
                continue
            connection = http.client.HTTPConnection(server.address)
            connection.request("POST", f"/v2/models/{server.model}/infer", body)
            with connection.getresponse() as reply:
                reply.read()
            connection.close()
            statuses[str(reply.status)] += 1
            time.sleep(0 if reply.status == 200 else 0.25)
        return statuses

    end = time.monotonic() + seconds
    statuses = on_threads(500, call)
    load = statuses.total() / statuses["200"]
    print(f"{load:.1f} times the capacity: {dict(statuses)}; resident MB {samples}")


def main(temper: str, model: str, seconds: str = "8") -> None:
    for lengths in [range(12, 13), range(8, 17)]:
        rates = []
        for flags in [["--max-batch", "1"], []]:
            with serve(temper, model, *flags) as server:
                rates.append(requests_a_second(server, lengths, float(seconds)))
        print(
            f"{lengths[0]} to {lengths[-1]} tokens: {rates[0]:.0f} requests a second one by one, "
            f"{rates[1]:.0f} in batches, {rates[1] / rates[0]:.2f} times as many"
        )
    with serve(temper, model) as server:
        compare_values(server, model)
        overload(server, 4 * float(seconds))
        stop_under_load(server)


if __name__ == "__main__":
    main(*sys.argv[1:])
