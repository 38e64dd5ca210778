"""Each known deviation has an example, whose C reproducer shows it without the harness."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from blasmatrix import backends
from blasmatrix.cases.ids import parse_id
from blasmatrix.engine.detect import detect
from blasmatrix.oracle import expectations
from blasmatrix.repro.rerun import rerun
from blasmatrix.settings import Settings

FOLDER = Path(backends.__file__).with_name("expectations")
VERSIONS = {"cublas": "13.1.0", "mkl": "2026.2", "blis": "0.9.0"}


@pytest.fixture(autouse=True)
def _kernels_that_were_seen(monkeypatch):
    """On an Intel CPU, this keeps MKL from its kernels for AMX and for 16-bit numbers."""
    monkeypatch.setenv("MKL_ENABLE_INSTRUCTIONS", "AVX512")


def repeatable(path, properties):
    """A fault that depends on an earlier call can have no example. The manual gives its steps."""
    deviations = expectations.load(path, properties)
    return [entry for entry in deviations if entry.example or not entry.sometimes]


@pytest.mark.parametrize("name", VERSIONS)
def test_each_entry_covers_its_example(name):
    assert repeatable(FOLDER / f"{name}.yaml", {"library_version": VERSIONS[name]})
    for deviation in repeatable(FOLDER / f"{name}.yaml", None):
        anywhere = replace(deviation, launches=())  # Only a GPU can tell what a call launches.
        assert anywhere.covers(parse_id(deviation.example)).all(), deviation.origin


def test_the_documented_faults_are_examples():
    page = (Path(__file__).parents[2] / "docs" / "backends.md").read_text()
    listed = re.findall(r"`(\w+:\w+=\S+)` \|$", page, re.MULTILINE)
    known = "".join(path.read_text() for path in FOLDER.glob("*.yaml"))
    assert listed
    assert [call for call in listed if f"example: {call}\n" not in known] == []


def shows_a_fault(source):
    build = re.search(r"^ \*   (cc .*)", source.read_text(), re.MULTILINE)[1]
    subprocess.run(build, shell=True, cwd=source.parent, check=True)
    try:
        return (
            subprocess.run(source.with_name("repro"), capture_output=True, timeout=1).returncode
            != 0
        )
    except subprocess.TimeoutExpired:
        return True


@pytest.mark.parametrize("name", ["mkl", "blis"])
def test_each_example_fails_without_the_harness(installed, tmp_path, name):
    backend = installed(name)
    entries = repeatable(backend.expectations(), backend.properties)
    if not (deviations := [entry for entry in entries if not entry.unconfirmed]):
        pytest.skip("no fault has been confirmed on this version")
    settings = Settings(backend=name, out=tmp_path, timeout=1)
    results = rerun([deviation.example for deviation in deviations], settings, shrinking=False)
    for deviation, result in zip(deviations, results, strict=True):
        assert result.symptom in deviation.symptoms, deviation.origin
        assert shows_a_fault(result.path), deviation.origin


def test_mkl_leaks_threads_without_the_harness(installed, tmp_path):
    backend, program = installed("mkl"), tmp_path / "threads"
    deviations = expectations.load(backend.expectations(), backend.properties)
    if not any("threads" in entry.about and not entry.unconfirmed for entry in deviations):
        pytest.skip("this version of MKL is not known to leak threads")
    source, include = Path(__file__).with_name("mkl_threads.c"), backend.path.parents[1] / "include"
    link = [backend.path, f"-Wl,-rpath,{backend.path.parent}", "-pthread"]
    subprocess.run(["cc", source, f"-I{include}", *link, "-o", program], check=True)
    said = subprocess.check_output(program, env=os.environ | {"OMP_NUM_THREADS": "2"}, text=True)
    single, *halves = map(int, said.split())
    assert single < 5 < 20 <= min(halves)


def test_a_file_with_the_name_of_a_built_in_one_keeps_its_own_entries(tmp_path):
    line = int(detect(Settings("openblas")).deviations[0].origin.partition(":")[2])
    own = tmp_path / "openblas.yaml"
    entry = "- {reason: mine, routines: ddot, symptom: crash}"
    own.write_text("deviations:" + "\n" * (line - 1) + entry)
    deviations = detect(Settings("openblas", expectations=own)).deviations
    reasons = {each.origin: each.reason for each in deviations}
    assert reasons[f"your openblas.yaml:{line}"] == "mine" != reasons[f"openblas.yaml:{line}"]
