"""Installs the C library, and uses it from the system's GCC with none of our toolchain in sight."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from models import BUILD, DECODER, DOUBLE, GATHER, LOOP, model

PROJECT = Path(__file__).with_name("c_project")
# It gives what DECODER does, by way of a convolution and a branch.
WITH_ONEDNN = model(
    "(float[N] x, float[P] past) => (float[1] sum, float[Q] present) "
    "<int64[4] image = {1, 1, -1, 2}, int64[1] flat = {1}, float[2,1,1,1] w = {2, -2}> "
    "{ present = Concat <axis = 0> (past, x) a = Reshape (present, image) b = Conv (a, w) "
    "c = ReduceSum (b) d = ReduceSum (present) e = Reshape (c, flat) sum = Add (d, e) }"
)
SYSTEM = {"PATH": os.defpath}
if not all(shutil.which(tool, path=os.defpath) for tool in ("gcc", "g++", "pkg-config")):
    pytest.skip("the system has no GCC or no pkg-config", allow_module_level=True)


def call(*command, **options):
    run = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert run.returncode == 0, f"{command}\n{run.stdout[-3000:]}{run.stderr[-3000:]}"
    return run.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The installation is moved, so nothing in it may depend on its place."""
    folder = tmp_path_factory.mktemp("c")
    call("cmake", "--install", BUILD, "--component", "c", "--prefix", folder / "first")
    models = dict(double=DOUBLE, gather=GATHER, decoder=DECODER, loop=LOOP, heap=WITH_ONEDNN)
    for name, text in models.items():
        (folder / f"{name}.onnxtxt").write_text(text)
    yield (folder / "first").rename(folder / "moved")
    shutil.rmtree(folder)


def build_with_pkg_config(prefix, *compilation):
    search = SYSTEM | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = call("pkg-config", "--cflags", "--libs", "temper", env=search).split()
    program = prefix.parent / "program"
    call(
        *compilation, "-Wall", "-Wextra", "-pedantic", "-Werror", "-o", program, *flags, env=SYSTEM
    )
    return program


def test_the_api_works_through_cmake(prefix):
    cmake, ninja, build = shutil.which("cmake"), shutil.which("ninja"), prefix.parent / "build"
    settings = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    call(cmake, "-S", PROJECT, "-B", build, "-DCMAKE_C_COMPILER=gcc", *settings, env=SYSTEM)
    call(cmake, "--build", build, env=SYSTEM)
    assert call(build / "api_test", cwd=prefix.parent, env={}) == "passed\n"


def test_it_lives_beside_the_systems_cxx_library(prefix):
    sources = ["-x", "c++", PROJECT / "api_test.c", "-x", "none"]
    program = build_with_pkg_config(prefix, "g++", *sources, "-Wl,--no-as-needed", "-lstdc++")
    assert "libstdc++.so.6 => /" in call("ldd", program)
    assert call(program, cwd=prefix.parent, env={}) == "passed\n"


@pytest.mark.parametrize("how", ["once", "onwards", "address_space"])
def test_an_exhausted_heap_gives_errors_and_then_recovers(prefix, how):
    program = build_with_pkg_config(prefix, "gcc", "-std=gnu99", PROJECT / "heap_test.c")
    trials, errors = map(int, call(program, how, cwd=prefix.parent, env={}).split())
    assert trials >= 20 and (how == "once" or errors >= 10)


def test_it_shares_no_name_and_no_library_with_others(prefix):
    for library in prefix.glob("lib/**/libtemper[._]*"):
        if library.name != "libtemper_cuda.so":
            listed = call("llvm-nm", "--dynamic", "--defined-only", library).splitlines()
            names = {line.split()[2] for line in listed if line.split()[1] != "A"}
            foreign = {name for name in names if not name.startswith("temper_")}
            # The system's libm has these too, under another version.
            assert all("@GLIBCXX_3.4" in name or name in ("_init", "_fini") for name in foreign)
    loaded = call("ldd", prefix / "lib/libtemper.so", env=SYSTEM)
    assert sys.prefix not in loaded and "not found" not in loaded


def test_the_bundled_libraries_come_with_their_licenses(prefix):
    licenses = prefix / "lib/temper-c/licenses"
    listed = (licenses / "PACKAGES.txt").read_text()
    for package in ("libabseil", "libonnx", "libprotobuf", "libstdcxx", "onednn"):
        assert f"\n{package} | " in listed
    assert (licenses / "libstdcxx/RUNTIME.LIBRARY.EXCEPTION").is_file()
