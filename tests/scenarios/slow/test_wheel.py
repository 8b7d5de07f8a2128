"""The wheel, pip's build from a git URL and the C library, used with no toolchain in sight.

The tests need PyPI. The variable PYTHON may name the Python to test, which must have pip and venv.
"""

import itertools
import os
import shutil
import sysconfig
from pathlib import Path

import onnx.backend.test

from sources import ROOT
from support import InScratchClone, Scenario

DATA = Path(onnx.backend.test.__file__).parent / "data" / "light"
TOOLCHAIN = Path(sysconfig.get_config_var("prefix"))
USERS_PATH = [folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(TOOLCHAIN)]
PYTHON = shutil.which(os.environ.get("PYTHON", "python3"), path=os.pathsep.join(USERS_PATH))
TORCH = TOOLCHAIN.parent / "torch" / "bin" / "python"
OF_THE_MAKEFILE = ("PYTHONPATH", "CMAKE_PREFIX_PATH", "MAKEFLAGS", "MAKELEVEL")
# It has neither conda nor our toolchain, but still says where PyPI and conda-forge are.
USERS = {name: value for name, value in os.environ.items() if name not in OF_THE_MAKEFILE} | {
    "PATH": f"{Path(PYTHON).parent}:{os.defpath}"
}
# ONNX's ResNet-50 has equal weights, and so gives each of its classes the same probability.
RUN_RESNET = f"""
import numpy as np, temper
session = temper.InferenceSession({str(DATA / "light_resnet50.onnx")!r})
[image] = session.get_inputs()
[scores] = session.run(None, {{image.name: np.ones(image.shape, np.float32)}})
np.testing.assert_allclose(scores, np.full((1, 1000), 0.001), rtol=1e-3)
assert {str(TOOLCHAIN)!r} not in open("/proc/self/maps").read()
"""
# Each library does some work, since two that clash may well import.
USE_ALL = """
import numpy as np, onnx.parser, onnx.checker, sys
model = onnx.parser.parse_model('''<ir_version: 10, opset_import: ["" : 21]>
    g (float[1,2,5,5] x, float[2,2,3,3] w) => (float[1,2,3,3] y)
    { c = Conv (x, w) y = Mish (c) }''')
onnx.checker.check_model(model, full_check=True)
random = np.random.default_rng(0)
feed = dict(x=random.random((1, 2, 5, 5), "f"), w=random.random((2, 2, 3, 3), "f"))
[ours] = temper.InferenceSession(model).run(None, feed)
[theirs] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
np.testing.assert_allclose(ours, theirs, rtol=1e-4)
try:
    temper.InferenceSession(temper.ModelText("no model"))
except temper.InvalidArgumentError as error:
    print("refused")
if "torch" in sys.modules:
    x, w = map(torch.from_numpy, feed.values())
    [ours] = temper.InferenceSession(model).run(None, dict(x=x, w=w.mT.contiguous().mT))
    theirs = torch.nn.functional.mish(torch.conv2d(x, w))
    torch.testing.assert_close(torch.from_dlpack(ours), theirs)
    halves = x.bfloat16()
    assert torch.from_dlpack(temper.Tensor(halves)).data_ptr() == halves.data_ptr()
"""
RESNET_FROM_C = r"""
#include <stdio.h>
#include <temper.h>
static float pixels[3 * 224 * 224];
int main(int argc, char** argv) {
  const int64_t dims[] = {1, 3, 224, 224};
  temper_runtime* runtime; temper_model* model; temper_session* session; temper_tensor *x, *y;
  if (temper_runtime_create("cpu", 0, 0, &runtime) || temper_model_load(argv[argc - 1], &model) ||
      temper_session_create(runtime, model, &session) ||
      temper_tensor_copy(TEMPER_FLOAT, dims, 4, pixels, sizeof pixels, &x)) return 1;
  const char* name = temper_port_name(temper_session_input(session, 0));
  if (temper_session_run(session, NULL, TEMPER_NO_TIMEOUT, &name, &x, 1, &y, 1)) return 1;
  printf("%zu %.4f", temper_tensor_count(y), *(const float*)temper_tensor_data(y));
}
"""


class InFreshEnvironment(Scenario):
    def install(self, *packages, python=PYTHON, flags=()):
        """Returns the folder of programs of a new virtual environment with the packages."""
        programs = self.folder / "environment" / "bin"
        self.call(python, "-m", "venv", *flags, programs.parent, env=USERS)
        self.call(programs / "python", "-m", "pip", "install", *packages, env=USERS)
        return programs

    def check_runs_a_real_model(self, programs):
        bare = {"PATH": str(programs)}
        self.call(programs / "python", "-c", RUN_RESNET, env=bare, cwd=programs)
        timed = self.json_of(
            "temper", "bench", DATA / "light_resnet50.onnx", "--runs", "1", env=bare
        )
        self.assertGreater(timed["median_ms"], 0)
        self.assertIn("make install", self.call("temper", "fuzz", env=bare, status=3).stderr)


class Wheel(InFreshEnvironment):
    def setUp(self):
        super().setUp()
        self.call("make", "wheel", f"PYTHON={PYTHON}", cwd=ROOT, env=USERS)
        self.wheel = max(ROOT.glob("build/dist/*.whl"), key=os.path.getmtime)

    def check_each_order(self, programs, modules, **variables):
        for order in itertools.permutations(["temper", "onnx", *modules]):
            script = f"import {', '.join(order)}{USE_ALL}"
            run = self.call(programs / "python", "-c", script, env=variables)
            self.assertEqual(run.stdout, "refused\n")

    def test_runs_alone_and_beside_other_libraries(self):
        with self.subTest("alone, and with PyPI's ONNX and ONNX Runtime"):
            programs = self.install(self.wheel)
            self.check_runs_a_real_model(programs)
            self.install("onnx", "onnxruntime", "pytest")
            self.check_each_order(programs, ["onnxruntime"])
            self.assertIn("--temper-cases", self.call(programs / "pytest", "--help", env={}).stdout)
        with self.subTest("with conda-forge's PyTorch and ONNX, which share their libraries"):
            if not TORCH.exists() or "-cp311-" not in self.wheel.name:
                self.skipTest("it needs Python 3.11, and the environment of `make bindings-bench`")
            flags = ["--clear", "--system-site-packages"]
            programs = self.install(self.wheel, python=TORCH, flags=flags)
            # Even without Temper, conda-forge's packages do not load after the system's libstdc++.
            libraries = str(TORCH.parent.parent / "lib")
            self.check_each_order(programs, ["onnxruntime", "torch"], LD_LIBRARY_PATH=libraries)


class GitUrl(InScratchClone, InFreshEnvironment):
    def test_pip_builds_and_installs_it(self):
        self.check_runs_a_real_model(self.install(f"git+{self.folder.as_uri()}"))


class CLibrary(Scenario):
    def test_the_systems_gcc_runs_a_real_model(self):
        self.call("make", "install-c", f"PREFIX={self.folder}", cwd=ROOT, env=USERS)
        (self.folder / "resnet.c").write_text(RESNET_FROM_C)
        system = {"PATH": os.defpath, "PKG_CONFIG_PATH": str(self.folder / "lib" / "pkgconfig")}
        flags = self.call("pkg-config", "--cflags", "--libs", "temper", env=system).stdout.split()
        self.call("gcc", "resnet.c", *flags, env=system)
        run = self.call("./a.out", DATA / "light_resnet50.onnx", env={})
        self.assertEqual(run.stdout, "1000 0.0010")
