"""What release 1feba0f wrote, and what its manual told users to write, still works."""

import hashlib
from pathlib import Path

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.arena import Arena
from blasmatrix.oracle.checks import prepare

# As that release's `expect` drafted it for a daxpy that does nothing, less most of its `when`.
DRAFT = """deviations:
- reason: 'Not yet explained: y[0]: expected 5, got -1'
  routines: daxpy
  symptom: wrong value
  when: {interface: cblas, layout: col, place: [end, packed, start], case: upper, skew: '0'}
- reason: 'Not yet explained: y[0]: expected 3001204, got 3001201'
  routines: daxpy
  symptom: [lost precision, NaN or infinity lost]
  when: {n: 1..1100000, data: [inf, nan, random, wide], focus: ['', x, y]}
"""
# It keeps what `versions` learns for `spell`, as that release's rocblas.py did.
BACKEND = """
import os
from pathlib import Path

from blasmatrix.backends.base import Backend
from blasmatrix.dispatch.prototype import Convention


class Own(Backend):
    conventions = {"c": Convention({})}
    patience = 2.0
    prefix = "unknown_"

    def find(self):
        return Path(os.environ["OWN_LIBRARY"])

    def versions(self):
        self.prefix = "cblas_" if self.library.defines("cblas_ddot") else ""
        return {"library_version": "own 1.0"}

    def spell(self, routine, interface):
        if routine.level > 1:
            return "it has only level 1"
        return self.conventions[interface].prototype(routine, self.prefix + routine.name)

    def supports(self, calls):
        return super().supports(calls) & (calls["n"] != 37)
"""


def test_call_ids_name_the_same_calls_on_the_same_data():
    lines = Path(__file__).with_name("released_calls.txt").read_text().splitlines()[1:]
    assert len(lines) > 80
    for digest, call_id in map(str.split, lines):
        call = ids.parse_id(call_id)
        arena = Arena(call, lambda _: np.zeros(1 << 22, np.uint8))
        prepare(arena)
        assert ids.format_id(call) == call_id
        assert hashlib.sha256(arena.contents.tobytes()).hexdigest()[:12] == digest, call_id


def test_a_drafted_expectations_file_covers_what_it_did(cli, tiny, tmp_path):
    (tmp_path / "known.yaml").write_text(DRAFT)
    words = "run", "--library", tiny, "--routines", "daxpy", "--expectations", "known.yaml"
    assert cli(*words, "--", "-k", "numerics", FAULT="idle").returncode == 0


def test_a_backend_with_an_interface_of_its_own(cli, tiny, tmp_path):
    (tmp_path / "own.py").write_text(BACKEND)
    (tmp_path / "own-1.dist-info").mkdir()
    (tmp_path / "own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1\n")
    entry = "[blasmatrix.backends]\nown = own:Own\n"
    (tmp_path / "own-1.dist-info/entry_points.txt").write_text(entry)
    words = "run", "--backend", "own", "--routines", "daxpy,ddot", "--tier", "quick"
    variables = {"PYTHONPATH": str(tmp_path), "OWN_LIBRARY": str(tiny)}
    assert cli(*words, FAULT="crash", **variables).returncode == 0
    assert cli(*words, "--api", "ct", FAULT="remainder", **variables).returncode == 1
