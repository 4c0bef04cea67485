"""The wheel holds everything, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
NO_CACHES = shutil.ignore_patterns("__pycache__")


def test_the_wheel_runs_the_example_from_another_directory(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("opframe", "kernels"):
        shutil.copytree(ROOT / folder, source / folder, ignore=NO_CACHES)
    shutil.copy(ROOT / "registry.yaml", source)
    shipped = {file.relative_to(source) for file in source.rglob("*") if file.is_file()}
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(site)
    homes = {file: site if file.parts[0] == "opframe" else site / "opframe" for file in shipped}
    assert [file for file, home in homes.items() if not (home / file).is_file()] == []
    assert not (site / "kernels").exists()

    code = (ROOT / "examples" / "quickstart.py").read_text()
    code += "import opframe.kernels.mode.meta as meta; print(meta.__file__)"
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    env = os.environ | {"PYTHONPATH": path}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True)
    assert "The votes go to [4, 1, 5] last cast at [3, 3, 3]" in output
    assert "Local rows: [6, -1, 0]" in output
    assert str(site / "opframe" / "kernels") in output
