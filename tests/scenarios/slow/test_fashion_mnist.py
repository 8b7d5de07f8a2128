"""Trains the network for Debian's dataset-fashion-mnist across processes, and in mixed precision.

The test under Slurm needs slurmctld, slurmd and the clients.
"""

import functools
import json
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import psutil

from sources import ROOT
from support import TEMPER, Scenario

DATA = Path("/usr/share/datasets/fashion-mnist")
FOLDER = tempfile.TemporaryDirectory()
RUNS = Path(FOLDER.name)


def command(name, *flags):
    subprocess.run([TEMPER.with_name("write_cnn"), "small", RUNS / "cnn.onnx"], check=True)
    settings = ["--epochs", "2", "--threads", "1", "--checkpoint", RUNS / name, "--json"]
    return [TEMPER, "train", RUNS / "cnn.onnx", "--data", DATA, *settings, *flags]


@functools.cache
def accuracy(name, *flags):
    run = subprocess.run(command(name, *flags), capture_output=True, check=True)
    report = json.loads(run.stdout)
    print(f"{name}: {report['test_accuracy']:.2%}, {report['skipped_steps']} steps skipped")
    return report["test_accuracy"]


@unittest.skipUnless(DATA.exists(), "needs Debian's dataset-fashion-mnist")
class FashionMnist(Scenario):
    def assert_has_the_bits_of_two_workers(self, name):
        accuracy("two", "--workers", "2")
        self.assertTrue((RUNS / name).read_bytes() == (RUNS / "two").read_bytes())

    def test_two_workers_reach_the_accuracy_of_one(self):
        self.assertAlmostEqual(accuracy("two", "--workers", "2"), accuracy("one"), delta=0.005)

    def test_mixed_precision_reaches_the_accuracy_of_fp32(self):
        for precision in ["fp16", "bf16"]:
            self.assertAlmostEqual(
                accuracy(precision, "--precision", precision), accuracy("one"), delta=0.005
            )

    def test_kills_change_no_bit(self):
        killed = command("killed", "--workers", "2")
        with subprocess.Popen(killed, stderr=subprocess.PIPE, text=True) as server:
            self.assertTrue(any("step" in line for line in server.stderr))
            psutil.Process(server.pid).children()[0].kill()
            self.assertTrue(any("started again" in line for line in server.stderr))
            self.assertTrue(any("epoch 1 of 2, step 938" in line for line in server.stderr))
            time.sleep(1)
            server.kill()
        self.assertEqual(json.loads(self.call(*killed).stdout)["first_step"], 938)
        self.assert_has_the_bits_of_two_workers("killed")

    @unittest.skipUnless(shutil.which("srun"), "needs Slurm")
    def test_slurm_gives_the_same_bits(self):
        self.call(
            ROOT / "ci/slurm/local.sh", "srun", "--ntasks", "2", *command("slurm", "--workers", "2")
        )
        self.assert_has_the_bits_of_two_workers("slurm")
