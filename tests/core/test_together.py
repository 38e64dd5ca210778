"""Cells that run together, sharing each prepared block."""

import json
import signal
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from blasmatrix.engine import marshal
from blasmatrix.engine.sharing import Shared
from blasmatrix.pytest_plugin.launch import CellToShare, launch, launch_together
from blasmatrix.results.store import read_run
from blasmatrix.settings import Settings


@pytest.fixture
def cell(tiny, tmp_path):
    def settings(fault, **changes):
        env, name = {"FAULT": fault}, changes.pop("variant", fault)
        usual = Settings(library=tiny, routines="daxpy,dcopy", tier="quick", jobs=1, out=tmp_path)
        return replace(usual, variant=name, env=env, **changes)

    return settings


def together(*cells, seconds=None):
    limits = seconds or [600] * len(cells)
    return launch_together([CellToShare(c, int, s) for c, s in zip(cells, limits, strict=True)])


def told(run):
    tests = [
        (test.name, test.outcome, test.calls, test.accuracy, test.message) for test in run.tests
    ]
    return run.completed, run.properties["checked_calls"], run.left_out, tests


def test_each_cell_gets_the_results_that_it_gets_alone(cell):
    cells = [
        cell("remainder"),
        cell("sound"),
        cell("remainder", variant="again"),
        cell("crash"),
        cell("gap"),
        cell("teardown"),
        cell("sound", variant="other", routines="dger,dcopy", api="ct"),
        cell("sound", variant="library", library=None),
    ]
    runs = together(*cells)
    assert [run.green for run in runs] == [False, True, False, False, False, False, True, True]
    assert list(map(told, runs)) == [told(launch(each)) for each in cells]


def test_a_block_is_prepared_once_however_many_cells_run_it(cell, monkeypatch):
    prepared = []

    def counting(*arguments, prepare=marshal.prepare):
        prepared.append(len(arguments[0]) > 1)  # Detection makes single calls for each cell.
        return prepare(*arguments)

    monkeypatch.setattr(marshal, "prepare", counting)
    launch(cell("a"), ["-k", "not queues"])
    alone = sum(prepared)
    cells = [CellToShare(cell(name), int, 600) for name in "abcd"]
    assert all(run.green for run in launch_together(cells, ["-k", "not queues"]))
    assert sum(prepared) == 2 * alone > 0


def test_a_cell_that_cannot_load_or_is_out_of_time_stops_no_other(cell):
    cells = cell("constructor"), cell("late"), cell("sound")
    dead, late, sound = together(*cells, seconds=[600, 0, 600])
    assert "failed on loading" in str(dead)
    assert not late.completed
    assert len(late.tests) == 1
    assert sound.green


def test_the_command_gives_each_cell_its_verdict_with_several_workers(cli, tiny, tmp_path):
    shared = {"backend": "custom", "api": "rt", "library": str(tiny), "tier": "quick", "jobs": 2}
    names = ["sound", "remainder", "constructor"]
    entry = shared | {"variant": names, "routines": "daxpy", "env": {"FAULT": "{variant}"}}
    (tmp_path / "matrix.yaml").write_text(json.dumps({"include": [entry]}))
    done = cli("run", "--cell", "*")
    assert done.returncode == 1
    assert [line.split()[-1] for line in done.stdout.splitlines()[-3:]] == ["clean", "RED", "RED"]
    assert done.stdout.count("\n== ") == 1
    assert cli("run", "--cell", "*", "--", "--no-such-option").returncode == 2
    assert read_run(tmp_path / "reports/custom-in_order-sound/test_main_blas_rt.json").green


def test_ctrl_c_reaches_a_cell_that_is_waiting_for_its_driver():
    shared, interrupted = Shared(), []

    def waits():
        try:
            shared.meanwhile("cuda")()
        except KeyboardInterrupt:
            interrupted.append(True)
            raise

    with closing(shared), pytest.raises(KeyboardInterrupt):
        shared.run([waits, partial(signal.default_int_handler, signal.SIGINT, None)])
    assert interrupted
