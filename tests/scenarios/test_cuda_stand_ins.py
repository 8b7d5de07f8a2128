"""The real CUDA back end, on stand-ins for NVIDIA's libraries that fail on request."""

import os
import re
import tempfile
import unittest
from pathlib import Path
from subprocess import check_call

import onnx

from sources import ROOT
from support import TEMPER, Scenario

# The stand-ins compute nothing. A function of cuDNN or cuBLAS returns the number in the environment
# variable of the same name, or else 0. Each thread starts on device 1, while Temper uses device 0.
# If CHECK_DEVICE is set, a call that uses the GPU from any other device ends the process.
STAND_INS = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static _Thread_local int device = 1;
static int Status(const char* name) { return getenv(name) ? atoi(getenv(name)) : 0; }
static int OnGpu(const char* name) {
  if (getenv("CHECK_DEVICE") && device != Status("CHECK_DEVICE")) {
    fprintf(stderr, "%s was called on device %d\n", name, device);
    abort();
  }
  return Status(name);
}
__attribute__((destructor)) static void Report(void) { fprintf(stderr, "ends on %d\n", device); }
int cudaGetDevice(int* to) { *to = device; return 0; }
int cudaSetDevice(int to) { device = to; return 0; }
int cudaGetDeviceCount(int* count) { *count = 2; return 0; }
int cudaGetLastError(void) { return 0; }
int cudaMemGetInfo(size_t* left, size_t* all) { *left = *all = 1 << 30; return OnGpu(__func__); }
int cudaMalloc(void** to, size_t n) { return OnGpu(__func__) + posix_memalign(to, 256, n); }
int cudaHostAlloc(void** to, size_t n) { return cudaMalloc(to, n); }
int cudnnCreate(void** handle) { *handle = handle; return OnGpu(__func__); }
int cublasCreate_v2(void** handle) { *handle = handle; return OnGpu(__func__); }
int cudnnBackendCreateDescriptor(int type, void** to) { *to = to; return Status(__func__); }
// There is one engine, with no notes and no workspace. 15 is the type of descriptors.
int cudnnBackendGetAttribute(void* of, int name, int type, long room, long* count) {
  *count = type == 15;
  return OnGpu(__func__);
}
void cudnnGetLastErrorString(char* to, size_t room) { snprintf(to, room, "cuDNN's own reason"); }
"""
MODELS = {
    "conv": "g (float[1,1,4,4] x, float[1,1,2,2] w) => (float[1,1,3,3] y) { y = Conv (x, w) }",
    "product": "g (float[2,2] x) => (float[2,2] y) { p = MatMul (x, x) y = Relu (p) }",
}
NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"


def stand_in_source():
    """STAND_INS, and a definition of every other function that the back end looks up."""
    tables = "".join(path.read_text() for path in ROOT.glob("kernels/backends/cuda/*"))
    bodies = "".join(path.read_text() for path in ROOT.glob("kernels/**/*_body.cc"))
    names = re.findall(r"\bX\((cu\w+)\)", tables)
    names += [f"temper_{name}" for name in re.findall(r"ELEMENT_KERNEL\((\w+)", bodies)]
    source = STAND_INS
    for name in names:
        if f" {name}(" in STAND_INS:
            continue
        if re.search("String$|Name$", name):
            source += f'const char* {name}(void) {{ return "an error"; }}\n'
        else:
            status = "Status" if "Descriptor" in name else "OnGpu"
            source += f"int {name}(void) {{ return {status}(__func__); }}\n"
    return source


@unittest.skipUnless((TEMPER.parent / "lib/libtemper_cuda.so").exists(), "no CUDA back end")
class CudaStandIns(Scenario):
    @classmethod
    def setUpClass(cls):
        cls.files = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.files / "all.c").write_text(stand_in_source())
        check_call(["clang", "-shared", "-fPIC", "all.c", "-o", "all.so"], cwd=cls.files)
        for name in ("libtemper_cuda.so", "libcudnn.so.9", "libcublas.so.13"):
            (cls.files / name).symlink_to("all.so")
        for name, graph in MODELS.items():
            text = f'<ir_version: 10, opset_import: ["" : 21]> {graph}'
            onnx.save(onnx.parser.parse_model(text), cls.files / f"{name}.onnx")

    def temper(self, *arguments, status=0, **variables):
        environment = os.environ | {"LD_LIBRARY_PATH": str(self.files)} | variables
        return self.call(TEMPER, *arguments, "--device", "cuda", env=environment, status=status)

    def bench(self, model, *flags, **options):
        return self.temper("bench", self.files / f"{model}.onnx", "--runs", "1", *flags, **options)

    def test_a_refusal_at_launch_fails_the_check(self):
        for test, refusal in [
            ("test_basic_conv_with_padding", {"cudnnBackendExecute": "3002"}),
            ("test_matmul_2d", {"cublasGemmStridedBatchedEx_64": "15"}),
        ]:
            run = self.temper("check", NODE_TESTS / test, status=(1, 2), **refusal)
            self.assertIn("0 passed, 1 failed, 0 unsupported", run.stdout)
            self.assertIn(f"{next(iter(refusal))} gave", run.stdout)

    def test_a_broken_installation_is_an_error_and_no_reason_to_use_the_cpu(self):
        # With 3000, every convolution is refused, whatever its shape.
        for code in "1002 1008 3000 3005 3006 3007 3008 3009".split():
            run = self.bench("conv", status=3, cudnnBackendFinalize=code)
            self.assertIn("loader's path", run.stderr, code)

    def test_a_refused_handle_is_not_the_models_fault(self):
        self.assertIn("cudnnCreate gave", self.bench("conv", status=3, cudnnCreate="3000").stderr)

    def test_an_error_gives_cudnns_own_reason(self):
        run = self.bench("conv", status=3, cudnnBackendExecute="5003")
        self.assertIn("cuDNN's own reason", run.stderr)

    def test_any_gpu_can_be_chosen(self):
        self.bench("product", "--gpu", "1", CHECK_DEVICE="1")
        self.assertIn("there is no GPU 2", self.bench("product", "--gpu", "2", status=2).stderr)

    def test_every_thread_sets_the_device_and_the_caller_keeps_its_own(self):
        for model in MODELS:
            for engine in ("inline", "pooled"):
                run = self.bench(model, "--engine", engine, CHECK_DEVICE="0")
                self.assertRegex(run.stdout, "cudnn|cublas")
                self.assertIn("ends on 1", run.stderr)
