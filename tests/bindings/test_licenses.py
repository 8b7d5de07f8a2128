import json
import runpy
import shutil

from models import ROOT

copy_licenses = runpy.run_path(ROOT / "bindings/packaging/licenses.py")["copy_licenses"]
keep_licenses = runpy.run_path(ROOT / "ci/hosts/install_packages.py")["keep_licenses"]


def test_license_texts_outlive_the_package_cache(tmp_path, capsys):
    toolchain, cache, out = tmp_path / "toolchain", tmp_path / "cache", tmp_path / "out"
    (toolchain / "conda-meta").mkdir(parents=True)
    for name in ("used", "unused", "bare"):
        record = {"name": name, "files": [f"lib/{name}.so"]}
        record["extracted_package_dir"] = str(cache / name)
        (toolchain / f"conda-meta/{name}.json").write_text(json.dumps(record))
        if name != "bare":
            (cache / name / "info/licenses").mkdir(parents=True)
            (cache / name / "info/licenses/LICENSE").write_text(name)
    keep_licenses(toolchain)
    shutil.rmtree(cache)
    copy_licenses([toolchain / "lib/used.so", toolchain / "lib/bare.so"], toolchain, out)
    assert (out / "used/LICENSE").read_text() == "used"
    assert not (out / "unused").exists()
    assert "license text of bare is missing" in capsys.readouterr().err
