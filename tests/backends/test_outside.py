"""The package of docs/adding-a-backend.md, built and used as that page says."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "outside_backend"


def test_an_outside_package_adds_a_backend(absent, tmp_path):
    if not Path("/usr/include/gsl/gsl_cblas.h").exists():
        absent("needs libgsl-dev")
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    options = "run --backend gsl --api ct --tier quick --routines dgemm,dsdot"
    done = subprocess.run(
        [sys.executable, "-m", "blasmatrix", *options.split()],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (
        "known deviation" in (tmp_path / "reports/gsl-in_order/test_main_blas_ct.xml").read_text()
    )
