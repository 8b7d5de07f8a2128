"""Trains across processes, over gRPC on the loopback interface."""

import json
import os
import signal
import socket
import subprocess
import time

import numpy as np
import psutil
from safetensors import safe_open

from support import TEMPER, Scenario

MODEL = """<ir_version: 10, opset_import: ["" : 21]>
g (float[N,2] x, int64[N] token) => (float[N,2] y)
    <float[2,2] w = {1, 0, 0, 1}, float[3,2] table = {1, 2, 3, 4, 5, 6}, float ratio = {0.1}> {
  kept = Dropout (x, ratio)  product = MatMul (kept, w)  row = Gather (table, token)
  y = Add (product, row) }"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Cluster(Scenario):
    def setUp(self):
        super().setUp()
        (self.folder / "m.onnxtxt").write_text(MODEL)
        random = np.random.default_rng(0)
        x = random.normal(size=(96, 2))
        np.savez(self.folder / "a.npz", x=x, token=random.integers(3, size=96), y=x.argmax(1))

    def command(self, checkpoint, *flags, epochs=100_000):
        data = [
            "--data",
            "a.npz",
            "--test-data",
            "a.npz",
            "--batch",
            "16",
            "--learning-rate",
            "0.1",
        ]
        return [
            TEMPER,
            "train",
            "m.onnxtxt",
            *data,
            "--epochs",
            str(epochs),
            "--checkpoint",
            checkpoint,
            "--threads",
            "1",
            "--json",
            *flags,
        ]

    def start(self, command, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.enterContext(
            subprocess.Popen(command, cwd=self.folder, env=os.environ | variables, **pipes)
        )
        self.addCleanup(process.kill)
        return process

    def launch(self, rank, port, command, **variables):
        place = {
            "RANK": str(rank),
            "WORLD_SIZE": "2",
            "MASTER_ADDR": "localhost",
            "MASTER_PORT": port,
        }
        return self.start(command, **place | variables)

    def await_line(self, server, start):
        self.assertTrue(any(line.startswith(start) for line in server.stderr))

    def finish(self, process, status=0):
        output, errors = process.communicate(timeout=120)
        self.assertEqual(process.returncode, status, errors)
        return json.loads(output)

    def epochs_for_resuming(self):
        with safe_open(self.folder / "run", "np") as checkpoint:
            return int(checkpoint.metadata()["data_position"]) // 96 + 2

    def assert_ends_as_an_unbroken_run(self, epochs, *flags):
        self.call(*self.command("unbroken", "--workers", "2", *flags, epochs=epochs))
        self.assertEqual(
            (self.folder / "run").read_bytes(), (self.folder / "unbroken").read_bytes()
        )

    def test_a_killed_worker_and_a_killed_server_change_no_bit(self):
        flags = ["--workers", "2", "--precision", "fp16"]
        server = self.start(self.command("run", *flags))
        self.await_line(server, "epoch 1 ")
        psutil.Process(server.pid).children()[1].kill()
        self.await_line(server, "worker ")
        # A worker may have pushed just before its death, and a save ends within the next epoch.
        for _ in range(4):
            self.await_line(server, "epoch ")
        workers = psutil.Process(server.pid).children()
        server.kill()
        server.wait()
        while any(is_alive(worker) for worker in workers):
            time.sleep(0.01)
        epochs = self.epochs_for_resuming()
        report = self.finish(self.start(self.command("run", *flags, epochs=epochs)))
        self.assertGreater(report["first_step"], 0)
        self.assertGreater(report["test_accuracy"], 0.8)
        self.assert_ends_as_an_unbroken_run(epochs, *flags[2:])

    def test_a_launched_worker_waits_for_its_server_to_return(self):
        port, command = free_port(), self.command("run")
        worker, server = self.launch(1, port, command), self.launch(0, port, command)
        self.await_line(server, "epoch 3 ")
        server.kill()
        server.wait()
        epochs = self.epochs_for_resuming()
        self.finish(self.launch(0, port, self.command("run", epochs=epochs)))
        self.assertEqual(self.finish(worker)["rank"], 1)
        self.assert_ends_as_an_unbroken_run(epochs)

    def test_a_worker_that_stays_dead_ends_the_run_with_its_work_saved(self):
        port, command = free_port(), self.command("run", "--peer-timeout", "8s")
        worker, server = self.launch(1, port, command), self.launch(0, port, command)
        self.await_line(server, "epoch 1 ")
        worker.kill()
        error = self.finish(server, status=3)["error"]
        self.assertIn("worker 1 has been silent for 8s", error)
        self.assertIn("saved in run", error)

    def test_a_signal_saves_the_run(self):
        server = self.start(self.command("run", "--workers", "2"))
        self.await_line(server, "epoch 1 ")
        server.send_signal(signal.SIGTERM)
        self.assertTrue(self.finish(server, status=128 + signal.SIGTERM)["interrupted"])

    def test_a_worker_with_other_data_ends_the_run(self):
        port = free_port()
        worker = self.launch(1, port, self.command("run", "--scale", "2"))
        error = self.finish(self.launch(0, port, self.command("run")), status=2)["error"]
        self.assertRegex(error, "worker 1: .* differs in its data")
        self.finish(worker, status=2)

    def test_another_address_is_refused_without_tls_and_a_secret(self):
        # The refusal comes before the name is looked up.
        server = self.launch(0, "1", self.command("run"), MASTER_ADDR="node.invalid")
        self.assertIn("needs --tls-cert", self.finish(server, status=2)["error"])

    def test_tls_admits_only_the_shared_secret(self):
        subject = ["-subj", "/CN=temper", "-addext", "subjectAltName=DNS:temper"]
        self.call(
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            "key",
            "-out",
            "cert",
            *subject,
        )
        port, command = (
            free_port(),
            self.command("run", "--tls-cert", "cert", "--tls-key", "key", epochs=2),
        )
        server = self.launch(0, port, command, TEMPER_SECRET="a secret of some length")
        intruder = self.launch(1, port, command, TEMPER_SECRET="another secret entirely")
        self.assertIn("another secret", self.finish(intruder, status=2)["error"])
        self.finish(self.launch(1, port, command, TEMPER_SECRET="a secret of some length"))
        self.assertEqual(self.finish(server)["steps"], 12)
