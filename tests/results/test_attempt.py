"""How an attempt withdraws, sets aside and saves a cell's results."""

from pathlib import Path

import pytest

from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError
from blasmatrix.results import store
from blasmatrix.results.model import Cell, Timing
from results.samples import attempt, failing, make, passing

CELL = Cell("openblas", "in_order", "rt")
GOOD, BAD = [passing("ddot")], [failing("daxpy")]


def newest(out):
    return store.read_run(store.run_path(CELL, out))


def set_aside(out):
    return [store.read_run(path) for path in sorted(out.glob("*/earlier-*/*.json"))]


def files(out):
    return {path: path.read_bytes() for path in out.rglob("test_*")}


def test_meanwhile_the_cell_is_cut_off_and_closed_to_others(tmp_path):
    attempt(tmp_path, GOOD)
    with store.attempt(make([], properties={"tier": "full"}), tmp_path):
        assert not newest(tmp_path).completed
        assert newest(tmp_path).properties["tier"] == "full"
        assert [path.suffix for path in tmp_path.glob("*/test_*")] == [".json"]
        with pytest.raises(UsageError, match="another run of"):
            attempt(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({"tier": "quick"}, {"tier": "full"}),
        ({"routines": "daxpy"}, {"routines": "?axpy"}),
        ({"filter": "keyword=axpy"}, {}),
        ({"given_library": "/a/../lib.so"}, {"given_library": "/lib.so"}),
        ({"library": "/one/libblas.so"}, {"library": "/other/libblas.so"}),
    ],
)
def test_the_same_work_or_more_leaves_nothing_of_the_earlier_result(tmp_path, first, second):
    attempt(tmp_path, BAD, **first)
    attempt(tmp_path, GOOD, **second)
    assert newest(tmp_path).green
    assert list(tmp_path.glob("*/earlier-*")) == []


@pytest.mark.parametrize("tests", [GOOD, BAD])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"tier": "quick"}),
        ({}, {"routines": "ddot"}),
        ({}, {"filter": "keyword=ddot"}),
        ({}, {"seed": "2"}),
        ({}, {"symbols": "*_64"}),
        ({}, {"given_library": "/good.so"}),
        ({"given_library": "/bad.so"}, {}),
        ({"given_library": "/a/lib.so"}, {"given_library": "/b/lib.so"}),
        (
            {"library": "/one/libblas.so", "library_version": "1"},
            {"library": "/other/libblas.so", "library_version": "2"},
        ),
    ],
)
def test_other_work_sets_a_result_aside_until_its_own_is_repeated(tmp_path, tests, first, second):
    earlier = attempt(tmp_path, tests, **first)
    later = attempt(tmp_path, GOOD, **second)
    assert newest(tmp_path) == later
    assert set_aside(tmp_path) == [earlier]
    assert len(files(tmp_path)) == 6
    attempt(tmp_path, GOOD, **first)
    assert earlier not in set_aside(tmp_path)


@pytest.mark.parametrize(("tests", "kept"), [(GOOD, 0), (BAD, 1)])
def test_a_rebuilt_library_outlives_its_passes_but_not_its_failures(tmp_path, tests, kept):
    library = tmp_path / "lib.so"
    library.write_text("first build")
    attempt(tmp_path, tests, given_library=str(library))
    library.write_text("second build")
    attempt(tmp_path, GOOD, given_library=str(library), routines="ddot")
    assert len(set_aside(tmp_path)) == kept


@pytest.mark.parametrize("error", [BlasmatrixError("it aborted"), KeyError("it aborted")])
def test_an_error_is_saved_as_a_test(tmp_path, error):
    attempt(tmp_path, GOOD)
    attempt(tmp_path, [], error=error)
    (test,) = newest(tmp_path).tests
    assert "it aborted" in test.message
    assert not newest(tmp_path).green
    assert set_aside(tmp_path) == []


def test_a_mistyped_library_loses_nothing(tmp_path):
    attempt(tmp_path, BAD, given_library="/lib.so")
    before = files(tmp_path)
    attempt(tmp_path, [], error=UsageError("no such file"), given_library="/lob.so")
    assert files(tmp_path) == before


def test_a_mistake_is_forgotten_by_the_next_attempt(tmp_path):
    run = store.new_run(CELL)
    run.properties["given_library"] = "/lob.so"
    with pytest.raises(UsageError), store.attempt(run, tmp_path, keep_refusal=True):
        raise UsageError("no such file")
    assert newest(tmp_path).obstacle == "no such file"
    attempt(tmp_path, GOOD, given_library="/lib.so")
    assert set_aside(tmp_path) == []


def test_a_device_that_has_gone_withdraws_a_pass_of_any_tier(tmp_path):
    attempt(tmp_path, GOOD, tier="full")
    for _ in range(2):
        attempt(tmp_path, [], error=UnavailableError("no GPU"), tier="quick")
        assert not newest(tmp_path).never_ran
    assert set_aside(tmp_path) == []


@pytest.mark.parametrize("shapes", ["ddot:8", "ddot:16"])
def test_a_deleted_library_withdraws_its_timings(tmp_path, shapes):
    cell, library = Cell("custom", "in_order", "rt", suite="perf"), tmp_path / "lib.so"
    library.write_text("built")
    run = make(GOOD, cell, {"given_library": str(library), "shapes": "ddot:8"})
    with store.attempt(run, tmp_path, table=lambda run: run.timings[0].label):
        run.timings = [Timing("ddot:8", "ddot", 8, 1e-8)]
    assert store.run_path(cell, tmp_path).with_suffix(".csv").read_text() == "ddot:8"
    library.unlink()
    attempt(tmp_path, [], cell, UsageError("no file"), given_library=str(library), shapes=shapes)
    assert list(tmp_path.rglob("*.csv")) == []
    assert not store.read_run(store.run_path(cell, tmp_path)).green


def test_only_a_benchmark_owns_a_table(tmp_path):
    attempt(tmp_path, GOOD)
    table = Path(store.run_path(CELL, tmp_path).with_suffix(".csv"))
    table.write_text("the user's own")
    attempt(tmp_path, GOOD)
    assert table.exists()


def test_a_mistake_makes_no_new_cell(tmp_path):
    attempt(tmp_path, [], error=UsageError("no such CPU"))
    assert list(tmp_path.rglob("test_main_blas_*")) == []
