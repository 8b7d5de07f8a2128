"""The script of the GPU bundle, with stand-ins for the bundle's programs and for the machine."""

import os
import random
import shutil
import subprocess
import sys
import tarfile
import unittest
from pathlib import Path

from sources import ROOT
from support import Scenario

# Each stand-in logs its call. It then runs the shell code in the environment variable that has its
# name in capitals, such as NVIDIA_SMI.
PROGRAM = """#!/usr/bin/env bash
echo "${{0##*/}} $* fuzz_cuda=${{TEMPER_FUZZ_CUDA-}} path=${{LD_LIBRARY_PATH-}}" >>"$CALLS"
eval "${{{variable}-}}"
"""
NO_DRIVER = "echo 'temper: CUDA is not available: no NVIDIA driver is installed' >&2; exit 3"
STEPS = "tests onnx benchmarks pytorch operators cases compute-sanitizer fuzz".split()


class GpuBundle(Scenario):
    def setUp(self):
        super().setUp()
        self.bundle = self.folder / "temper gpu"
        shutil.copytree(ROOT / "ci/hosts/gpu", self.bundle)
        self.write(self.bundle / "cases/one.toml", 'runtime = { device = "simgpu" }')
        self.write(self.bundle / "onnx/light/light_shufflenet.onnx", "")
        for path in ("release/bin/temper", "release/bin/temper_tests"):
            self.add_program(self.bundle / path)
        for name in ("nvidia-smi", "compute-sanitizer", "python3"):
            self.add_program(self.folder / "bin" / name)
        self.wheels = self.folder / "site-packages/nvidia"
        for library in (
            "cudnn/lib/libcudnn.so.9",
            "cu13/lib/libcublas.so.13",
            "nccl/lib/libnccl.so",
        ):
            self.write(self.wheels / library, "")

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def add_program(self, path):
        self.write(path, PROGRAM.format(variable=path.name.upper().replace("-", "_")))
        path.chmod(0o755)

    def environment(self, **variables):
        return {
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
            "PYTHONPATH": str(self.wheels.parent),
            "OUT": str(self.folder / "out"),
            "CALLS": str(self.folder / "calls"),
            "TEMPER_TESTS": "echo '[       OK ] One.Test'",
            "NVIDIA_SMI": "echo 'GPU 0: NVIDIA H100'",
            "PYTHON3": f"[[ $2 != 'import sys'* ]] || exec '{sys.executable}' \"$@\"",
            "COMPUTE_SANITIZER": 'shift 4; exec "$@"',
        } | variables

    def run_bundle(self, *arguments, status=0, **variables):
        env = self.environment(**variables)
        return self.call(self.bundle / "run.sh", *arguments, env=env, status=status).stdout

    def calls(self, start):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(start)]

    def results(self):
        """Returns the contents of the results archive, by file name."""
        [archive] = (self.folder / "out").iterdir()
        self.assertLess(archive.stat().st_size, 16 << 20)
        with tarfile.open(archive) as tar:
            files = [member for member in tar if member.isfile()]
            return {file.name.split("/", 1)[1]: tar.extractfile(file).read() for file in files}

    def test_every_step_runs_in_order_and_leaves_one_archive(self):
        self.run_bundle()
        summary = self.results()["summary.txt"].decode().splitlines()[1:]
        self.assertEqual(
            [line.split()[:2] for line in summary], [["passed", f"{s},"] for s in STEPS]
        )
        self.assertIn(b'"cuda"', self.results()["cases/one.toml"])
        self.assertRegex(self.calls("temper fuzz")[0], "--device cuda .* fuzz_cuda=1")
        self.assertIn("filter=*/cuda-GpuConformance.* ", self.calls("temper_tests")[0])

    def test_the_wheels_are_on_the_path_and_the_current_folder_is_not(self):
        self.run_bundle("onnx", LD_LIBRARY_PATH=":/mine::.")
        path = self.calls("temper check")[0].split("path=")[1].split(":")
        wheels = [f"{self.wheels}/cu13/lib", f"{self.wheels}/cudnn/lib"]
        self.assertEqual(path[:4], [f"{self.bundle}/lib", "/mine", *wheels])
        self.assertTrue(all(folder.startswith("/") for folder in path))

    def test_a_named_step_runs_alone(self):
        self.run_bundle("simgpu", "fuzz")
        self.assertEqual([call.split()[1] for call in self.calls("temper")], ["check", "fuzz"])
        self.assertNotRegex(self.calls("temper fuzz")[0], "--device cuda|fuzz_cuda=1")
        self.run_bundle("no-such-step", status=2)

    @unittest.skipIf(any(Path("/dev").glob("nvidia[0-9]*")), "this machine has a GPU")
    def test_it_skips_without_a_gpu(self):
        no_gpu = "echo 'No devices were found'; exit 6"
        said = self.run_bundle(status=77, TEMPER=NO_DRIVER, NVIDIA_SMI=no_gpu)
        self.assertEqual(said.count("SKIPPED"), len(STEPS))

    def test_a_gpu_that_does_not_start_is_a_failure(self):
        no_cudnn = "echo 'temper: CUDA is not available: libcudnn.so.9: no such file'; exit 3"
        for failure in (NO_DRIVER, no_cudnn, "kill -SEGV $$"):
            said = self.run_bundle(status=1, TEMPER=failure)
            self.assertIn("FAILED   device", said)
            self.assertNotIn("SKIPPED", said)

    def test_skipped_or_absent_tests_are_a_failure(self):
        for output in ("[       OK ] One\n[  SKIPPED ] Other", "[  PASSED  ] 0 tests."):
            said = self.run_bundle("tests", status=1, TEMPER_TESTS=f"echo '{output}'")
            self.assertIn("FAILED   tests", said)

    def test_a_sanitizer_that_refuses_the_device_is_reported_as_skipped(self):
        refusal = "echo '========= Error: Device not supported.'; exit 1"
        said = self.run_bundle("onnx", "compute-sanitizer", COMPUTE_SANITIZER=refusal)
        self.assertIn("SKIPPED  compute-sanitizer", said)

    def test_a_step_that_hangs_is_ended_and_the_next_one_runs(self):
        hang = f"trap '' TERM; echo $$ >>'{self.folder}/pids'; echo begun; exec sleep 600"
        said = self.run_bundle(
            "tests", "onnx", "fuzz", status=1, TEMPER_TESTS=hang, TEMPER_GPU_SECONDS="16"
        )
        self.assertRegex(said, "TIMEOUT  tests(.|\n)*passed   fuzz")
        self.assertIn(b"begun\n", self.results().values())
        for pid in (self.folder / "pids").read_text().split():
            state = Path(f"/proc/{pid}/stat")
            self.assertTrue(not state.exists() or state.read_text().split()[2] == "Z")

    def test_a_run_that_is_stopped_leaves_its_results(self):
        os.mkfifo(self.folder / "begun")
        hang = f"[[ $1 != fuzz ]] || {{ echo >'{self.folder}/begun'; exec sleep 600; }}"
        command = [self.bundle / "run.sh", "onnx", "fuzz"]
        with subprocess.Popen(
            command, env=self.environment(TEMPER=hang), stdout=subprocess.DEVNULL
        ) as run:
            (self.folder / "begun").read_text()
            run.terminate()
        self.assertEqual(run.returncode, 1)
        self.assertRegex(self.results()["summary.txt"], b"passed   onnx.*\nSTOPPED")

    def test_large_results_are_cut_to_fit(self):
        (self.folder / "noise").write_bytes(random.Random(1).randbytes(9 << 20))
        fuzz = f"""[[ $1 == fuzz ]] || exit 0
            mkdir -p "${{@: -1}}"/{{corpus,findings}} && cd "${{@: -1}}"
            for name in corpus/a findings/a findings/b; do cp '{self.folder}/noise' $name; done
            echo small >findings/case.toml; cat findings/a findings/b; echo the end"""
        self.run_bundle("fuzz", TEMPER=fuzz)
        results = self.results()
        self.assertTrue(results["fuzz.log"].endswith(b"the end\n"))
        self.assertEqual(results["campaign/findings/case.toml"], b"small\n")
        self.assertEqual(results["left_out.txt"], b"campaign/findings/b\n")
