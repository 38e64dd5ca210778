"""The search, on a simulated GPU whose sgemm has four kernels and, on request, one fault."""

from collections import Counter
from dataclasses import replace

import pytest

from blasmatrix import api
from blasmatrix.cases import ids
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.engine.plans import Plans
from blasmatrix.engine.process import DriverProcess
from blasmatrix.engine.search import Search
from blasmatrix.pytest_plugin.launch import CellToShare, launch, launch_together
from blasmatrix.routines import ROUTINES
from search import device

KERNELS = [f"product<{kind}>" for kind in ("ALIGNED", "ANY", "DEEP", "ONE_ROW")]


@pytest.fixture
def settings(simulated, tmp_path):
    library = device.build('#include "planted.cu"')
    env = {"SIMULATED_LIBRARY": str(library)}
    return api.Settings("planted", library, routines="sgemm", jobs=1, env=env, out=tmp_path)


def run(settings, tests, planted="", **changes):
    settings = replace(settings, env={**settings.env, "PLANTED": planted}, **changes)
    return api.run(settings, ["-k", tests])


def test_a_sound_library_has_every_kernel_checked_and_a_note_on_its_small_memory(settings):
    result = run(settings, "kernels or far or memory")
    assert result.green
    assert result.kernels["sgemm"].checked == KERNELS
    assert "sizes" in [omission.kind for omission in result.left_out]


@pytest.mark.parametrize(
    ("planted", "tests", "symptom", "kernel", "shrunk"),
    [
        ("overread", "kernels and NN", "crash", "ALIGNED", {"focus": "b", "place": "end"}),
        ("narrow-index", "far", "crash", "ONE_ROW", {"m": "1", "focus": "c", "place": "far"}),
        ("dropped-tail", "kernels and NT", "wrong value", "DEEP", {"m": "8", "k": "1101"}),
        ("stray-write", "kernels and NT", "stray write", "DEEP", {"n": "9", "k": "1101"}),
    ],
)
def test_a_planted_fault_is_found_shrunk_and_named_by_its_kernel(
    settings, planted, tests, symptom, kernel, shrunk
):
    (failure,) = run(settings, tests, planted).failures
    (finding,) = failure.findings
    assert (finding.symptom, finding.kernels) == (symptom, [f"product<{kernel}>"])
    assert finding.arguments.items() >= shrunk.items()


@pytest.mark.parametrize(
    ("entry", "green"),
    [
        ('launches: "*DEEP*", when: {k % 8: 5}', True),
        ('launches: "*ANY*"', False),
        ('launches: "*DEEP*", when: {k % 8: 0..4}', False),
    ],
)
@pytest.mark.slow
def test_an_expectation_may_name_a_kernel_and_a_remainder(settings, tmp_path, entry, green):
    file = tmp_path / "known.yaml"
    file.write_text(f"deviations: [{{reason: x, routines: sgemm, symptom: wrong value, {entry}}}]")
    assert run(settings, "kernels and NT", "dropped-tail", expectations=file).green == green


def searched(settings):
    with Checker(detect(settings)) as checker:
        groups = Plans(checker, ROUTINES["sgemm"], "NT").kernels()
        return [ids.format_id(calls, row) for calls in groups for row in range(0, len(calls), 20)]


def test_the_seed_alone_decides_the_calls_and_other_modes_take_a_sample(settings):
    first = searched(settings)
    assert first == searched(settings) != searched(replace(settings, seed=2))
    assert 0 < len(searched(replace(settings, queue="out_of_order"))) < len(first) / 4


def test_seconds_go_on_checking_new_calls_on_any_backend(tmp_path):
    settings = api.Settings(tier="quick", routines="ddot,drotg,strsm", jobs=1, out=tmp_path)
    plain, longer = api.run(settings), api.run(replace(settings, seconds=0.5))
    more = [test for test in longer.tests if test.name.startswith("test_more")]
    assert longer.green
    assert len(longer.tests) == len(plain.tests) + len(more)
    assert {test.routine for test in more if test.calls} == {"ddot", "drotg", "strsm"}


@pytest.mark.slow
def test_cells_on_one_gpu_share_a_search_and_get_the_results_that_they_get_alone(
    settings, monkeypatch
):
    searches = []
    monkeypatch.setattr(Search, "run", lambda self, run=Search.run: searches.append(0) or run(self))
    faulty = replace(settings, env={**settings.env, "PLANTED": "dropped-tail"})
    cells = [replace(settings, variant="first"), replace(settings, variant="second"), faulty]
    only = ["-k", "kernels and NT"]

    def told(run):
        return run.green, run.kernels, [(t.name, t.outcome, t.calls, t.message) for t in run.tests]

    alone = [told(launch(each, only)) for each in cells]
    apart = len(searches)
    runs = launch_together([CellToShare(each, int, 600) for each in cells], only)
    assert list(map(told, runs)) == alone
    assert [run.green for run in runs] == [True, True, False]
    assert len(searches) - apart == apart * 2 // 3


def test_the_drivers_of_cells_on_one_gpu_overlap_except_in_a_leak_trial(settings, monkeypatch):
    waiting, most = [], Counter()

    def send(driver, request, *limit, send=DriverProcess.send):
        waiting.append(kind := type(request).__name__)
        most[kind] = max(most[kind], waiting.count(kind))
        try:
            return send(driver, request, *limit)
        finally:
            waiting.remove(kind)

    monkeypatch.setattr(DriverProcess, "send", send)
    cells = [CellToShare(replace(settings, variant=name, tier="quick"), int, 600) for name in "ab"]
    assert all(run.green for run in launch_together(cells, ["-k", "leaks"]))
    assert (most["RunBlock"], most["TryLeaks"]) == (2, 1)
