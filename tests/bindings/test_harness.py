"""What Python asks of the harness, and what the harness writes for Python."""

import json
import os
import subprocess
import sys

import pytest
from models import COMMAND, DOUBLE, ROOT, floats

import temper

CASE = """format = 2
title = "{title}"
graphs.g = '''<ir_version: 10, opset_import: ["" : 21]>
g (float[2] x) => (float[2] y) {{ y = Relu (x) }}'''
data.g.x.values = [-1, 2]
threads = [{{ steps = [{{ do = "run", graph = "g", {key} }}] }}]
"""
PASSING = CASE.format(title="", key="expect.y.values = [0, 2]")
FAILING = CASE.format(title="", key="expect.y.values = [0, 3]")


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEMPER", str(COMMAND))


def call(*command):
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)


def export(case, output):
    return call(COMMAND, "export", case, "--output", output, "--json")


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        ("expect.y.values = [0, 2]", None),
        ("expect.y.values = [0, 3]", "output 'y'"),
        ('error = "nothing"', "but the step succeeded"),
        ('omit = ["x"], error = "is missing"', None),
        ('omit = ["x"], error = "is wrong"', "is missing"),
    ],
)
def test_an_exported_case_checks_what_it_states(tmp_path, key, complaint):
    (tmp_path / "case.toml").write_text(CASE.format(title="", key=key))
    assert export("case.toml", "case.py").returncode == 0
    run = call(sys.executable, "case.py")
    assert run.returncode == (1 if complaint else 0) and (complaint or "") in run.stderr


def test_a_cases_text_stays_text(tmp_path):
    title = r"é \"\"\"); raise SystemExit(9) # \\"
    (tmp_path / "case.toml").write_text(PASSING.replace('title = ""', f'title = "{title}"'))
    assert export("case.toml", "case.py").returncode == 0
    run = call(sys.executable, "-c", "import case; print(case.TITLE)")
    assert run.stdout == json.loads(f'"{title}"') + "\n"
    assert "case.py exists" in export("case.toml", "case.py").stderr


def test_exported_regression_cases_pass():
    """Of every fifth case, a script passes, or the command names the step that Python lacks."""
    ran = 0
    for case in sorted((ROOT / "repro/cases").glob("*.toml"))[::5]:
        report = json.loads(export(case, f"{case.stem}.py").stdout)
        if "error" in report:
            assert "use --format gtest" in report["error"], case
        elif '"cuda"' not in case.read_text():
            run = call(sys.executable, report["output"])
            assert run.returncode == 0 or "faults" in report["left_out"], f"{case}\n{run.stderr}"
            ran += 1
    assert ran > 20


def test_the_input_of_the_python_target_is_exported_as_its_script(tmp_path):
    (tmp_path / "a.python.bin").write_text("main run 0 1 0\nforked read 0 0 1\n")
    assert export("a.python.bin", "a.py").returncode == 0
    assert (tmp_path / "a.py").read_text().endswith("\nforked(Step(read, 0, 0), 1)\n")
    assert call(sys.executable, "a.py").returncode == 0
    (tmp_path / "b.python.bin").write_text("main print 0 1 0\n")
    assert "line 1: 'print' is no place or action" in export("b.python.bin", "b.py").stderr


def test_the_plug_in_collects_cases(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "pyproject.toml").write_text("")
    needs_more = PASSING + '[found]\nsignature = "a"\nisa = "AVX2"\nlibraries = "oneDNN 0.1"\n'
    for name, text in {"a": PASSING, "b": FAILING, "c": "typo", "d": needs_more}.items():
        (tmp_path / "cases" / f"{name}.toml").write_text(text)
    (tmp_path / "cases" / "e.c_api.bin").write_text("main run 0 1 0\n")
    pytest_command = [sys.executable, "-m", "pytest", "-p", "temper_pytest", "-q"]
    for flags in (["--temper-cases", "cases"], ["-o", "temper_cases=cases"]):
        run = call(*pytest_command, *flags)
        assert "2 failed, 2 passed, 1 skipped" in run.stdout, run.stdout
        assert "failed: unexpected-output" in run.stdout
    assert "no folder of cases" in call(*pytest_command, "--temper-cases", "absent").stderr


def test_reproduce_gives_the_harness_the_inputs(tmp_path):
    assert temper.reproduce(DOUBLE, {"x": floats(1, 2)}, directory="-found") == []
    assert sorted(os.listdir(tmp_path)) == ["-found"]
    with pytest.raises(temper.InvalidArgumentError, match="wrong element type|int8"):
        temper.reproduce(DOUBLE, {"x": floats(1).astype("int8")})
    with pytest.raises(temper.InvalidArgumentError, match="no input 'z'"):
        temper.reproduce(DOUBLE, {"z": floats(1)})


def test_a_missing_harness_is_named(monkeypatch):
    monkeypatch.delenv("TEMPER")
    monkeypatch.setenv("PATH", "/absent")
    with pytest.raises(temper.UnavailableError, match="make install"):
        temper.reproduce(DOUBLE)


def test_a_campaign_runs_both_targets():
    run = call(
        COMMAND, "fuzz", "python", "c_api", "--time", "8s", "--jobs", "1", "--seed", "1", "--json"
    )
    report = json.loads(run.stdout)
    assert (report["findings"], report["problems"]) == ([], [])
    assert [(row["target"], row["edges"] > 1000) for row in report["targets"]] == [
        ("c_api", True),
        ("python", True),
    ]
