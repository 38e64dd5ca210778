import json
from dataclasses import replace
from pathlib import Path

import pytest

import blasmatrix
from blasmatrix import api, backends
from blasmatrix.cases import ids
from blasmatrix.errors import UsageError
from blasmatrix.oracle import expectations

ENTRY = """deviations:
  - reason: Drops the last of 8k + 7 elements.
    routines: "?axpy"
    symptom: [wrong value, lost precision, NaN or infinity lost]
    when: {incx: 1, n: "7.."}
"""
BUILT_IN = sorted(Path(blasmatrix.__file__).parent.glob("backends/expectations/*.yaml"))


def load(tmp_path, text, **properties):
    path = tmp_path / "known.yaml"
    path.write_text(text)
    return expectations.load(path, properties)


def results(folder):
    return json.loads((folder / "custom-in_order/test_main_blas_rt.json").read_text())["run"]


@pytest.mark.parametrize(
    ("call", "covered"),
    [
        ("daxpy:n=7,alpha=1", True),
        ("zaxpy:n=900,alpha=1j", True),
        ("daxpy:n=6,alpha=1", False),
        ("daxpy:n=7,alpha=1,incx=2", False),
        ("dcopy:n=7", False),
    ],
)
def test_an_entry_covers_single_calls(tmp_path, call, covered):
    (deviation,) = load(tmp_path, ENTRY)
    assert deviation.covers(ids.parse_id(call))[0] == covered


@pytest.mark.parametrize(("value", "covered"), [("?axpy", True), ("not ?axpy", False)])
def test_a_pattern_in_a_condition_stands_for_all_of_its_routines(tmp_path, value, covered):
    (deviation,) = load(tmp_path, ENTRY.replace("incx: 1", f'routine: "{value}"'))
    assert deviation.covers(ids.parse_id("zaxpy:n=7,alpha=1"))[0] == covered


@pytest.mark.parametrize(
    ("value", "count"), [("cblas", 1), ("fortran", 0), ("not fortran", 1), ("not cblas", 0)]
)
def test_a_layer_inherits_the_entries_for_its_interface(tmp_path, value, count):
    entries = load(tmp_path, ENTRY.replace("incx: 1", f"interface: {value}"))
    assert len(expectations.inherited(entries, "cblas")) == count


@pytest.mark.parametrize(
    ("version", "kernel", "count"),
    [("OpenBLAS 0.3.30", "Haswell", 1), ("OpenBLAS 0.3.9", "Haswell", 0), ("0.4", "Zen", 0)],
)
def test_an_entry_applies_by_version_and_property(tmp_path, version, kernel, count):
    text = ENTRY + '    versions: ">=0.3.30"\n    where: {kernel: "has*"}\n'
    assert len(load(tmp_path, text, library_version=version, kernel=kernel)) == count


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("wrong value", "wrong values", "symptom"),
        ("?axpy", "daxpz", "no routine matches"),
        ("incx", "inc", "argument"),
        ("incx: 1", "incx: one", "incx cannot be"),
        ("7..", "9..1", "is empty"),
        ("7..", "99999999999999999999..", "n cannot be"),
        ("when", "wen", "wen"),
        ("    symptom", "    versions: newer\n    symptom", "newer"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, cause):
    with pytest.raises(UsageError, match=rf"known.yaml:\d+: .*{cause}"):
        load(tmp_path, ENTRY.replace(old, new))


@pytest.mark.parametrize("path", BUILT_IN, ids=lambda path: path.stem)
def test_each_built_in_entry_covers_its_own_example(path):
    for deviation in expectations.load(path, None):
        if deviation.example:
            on_any_kernel = replace(deviation, launches=())
            assert on_any_kernel.covers(ids.parse_id(deviation.example))[0], deviation.origin


def test_a_known_fault_is_skipped_hides_no_other_and_goes_stale(cli, tiny, tmp_path):
    (tmp_path / "known.yaml").write_text(ENTRY)
    words = ("run", "--library", tiny, "--routines", "daxpy", "--expectations", "known.yaml")
    assert cli(*words, FAULT="remainder").returncode == 0
    known = [test for test in results(tmp_path / "reports")["tests"] if test.get("known")]
    assert {test["outcome"] for test in known} == {"skipped"}
    assert known[0]["message"].startswith("Drops the last")
    other = cli(*words, FAULT="remainder,crash")
    assert (other.returncode, "daxpy: crash" in other.stdout) == (1, True)
    mended = cli(*words)
    assert (mended.returncode, "stale expectation: known.yaml:2" in mended.stdout) == (0, True)


@pytest.mark.parametrize(
    ("narrowing", "stale"),
    [
        ({"routines": "daxpy,dcopy"}, True),
        ({"routines": "dcopy"}, False),
        ({"routines": "daxpy,dcopy", "without": {"test_exact": "It is slow."}}, False),
    ],
)
def test_a_run_that_leaves_out_an_entrys_calls_does_not_call_it_stale(
    tiny, tmp_path, narrowing, stale
):
    (known := tmp_path / "known.yaml").write_text(ENTRY.replace('"?axpy"', "[daxpy, dcopy]"))
    run = api.run(api.Settings(library=tiny, expectations=known, out=tmp_path, **narrowing))
    assert bool(run.stale) == stale


def test_a_call_that_died_does_not_make_an_entry_stale(cli, tiny, tmp_path):
    (tmp_path / "known.yaml").write_text(ENTRY)
    words = ("run", "--library", tiny, "--routines", "daxpy", "--expectations", "known.yaml")
    done = cli(*words, FAULT="remainder,always")
    assert ("daxpy: crash" in done.stdout, "stale" in done.stdout) == (True, False)


@pytest.mark.parametrize(
    ("about", "status"), [("bytes from malloc, bytes of memory", 0), ("threads", 1)]
)
def test_a_known_leak_hides_no_other_kind(cli, tiny, tmp_path, about, status):
    entry = f"deviations: [{{reason: Leaks., routines: ddot, symptom: leak, about: [{about}]}}]"
    (tmp_path / "known.yaml").write_text(entry)
    words = ("run", "--library", tiny, "--routines", "ddot", "--expectations", "known.yaml")
    assert cli(*words, "--", "-k", "test_leaks", FAULT="leaks").returncode == status
    assert "more bytes from malloc" in str(results(tmp_path / "reports")["tests"])


def test_a_known_overrun_that_does_not_crash_spoils_no_later_call(cli, tiny, tmp_path):
    entry = "deviations: [{reason: Overruns., routines: daxpy, symptom: crash, when: {n: 43}}]"
    (tmp_path / "known.yaml").write_text(entry)
    words = ("run", "--library", tiny, "--routines", "daxpy", "--out", "reports")
    assert cli(*words, "--", "-k", "exact", FAULT="latent").returncode == 1
    words += ("--expectations", "known.yaml", "--", "-k", "exact")
    assert cli(*words, FAULT="latent").returncode == 0


@pytest.mark.slow
def test_a_drafted_file_passes_old_faults_and_fails_new_ones(cli, tiny):
    words = ("run", "--library", tiny, "--routines", "daxpy,ddot")
    assert cli(*words, FAULT="remainder,overread,crash").returncode == 1
    assert cli("expect", "reports", "--out", "old.yaml").returncode == 0
    assert cli("expect", "reports", "--out", "old.yaml").returncode == 2
    words += ("--expectations", "old.yaml")
    assert cli(*words, FAULT="remainder,overread,crash").returncode == 0
    assert cli(*words, FAULT="remainder,overread,crash,gap").returncode == 1


def test_built_in_entries_never_apply_to_a_users_library(cli):
    words = ("run", "--routines", "zrotg", "--tier", "quick")
    assert "known" in cli(*words).stdout
    assert cli(*words, "--library", backends.create("openblas").path).returncode == 1
