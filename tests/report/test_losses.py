"""The comparison with a baseline tells every loss, and says what it could not compare."""

from dataclasses import replace

import pytest

from blasmatrix.results.model import Cell, Expectation
from results.samples import attempt, failing, passing, skipped, write

MKL, BLIS = Cell("mkl", "in_order", "rt"), Cell("blis", "in_order", "rt")
ENTRY = Expectation(
    "a.yaml:1", "a bug", ["ddot"], ["crash"], {"n": ["8..64"], "uplo": ["U"]}, ["x"]
)


def through(interface, routine="ddot", test="test_exact"):
    return replace(passing(routine, ""), name=f"{test}[{routine}-{interface}]")


def known(calls):
    test = failing("ddot", count=calls)
    return replace(test, name=f"{test.name} known", outcome="skipped", known=True, message="a bug")


@pytest.fixture(params=["base", "earlier"])
def compare(report, request):
    """Report on `head` against the results in `base`, or against the report of them."""

    def build(**options):
        report("base", out="earlier")
        return report(baseline=request.param, **options)

    return build


def test_the_same_results_are_no_change(compare):
    for folder in ("base", "head"):
        write(folder, [through("cblas"), known(3)], expectations=[ENTRY])
    assert "**no change**" in compare().markdown


@pytest.mark.parametrize("narrowing", [{}, {"tier": "quick"}, {"routines": "?dot,daxpy"}])
@pytest.mark.parametrize(
    ("lost", "reason"),
    [(through("cblas"), "its cblas interface"), (through("fortran", "daxpy"), "the routine")],
)
def test_a_lost_interface_or_routine_is_red(compare, narrowing, lost, reason):
    write("base", [through("fortran"), lost])
    write("head", [through("fortran")], properties=narrowing)
    found = compare()
    assert found.headline == "Failed: 1 test gone with a routine or an interface"
    assert found.changes["gone"][0]["reason"] == f"{reason} is no longer tested"
    assert compare(allow_new_skips=True).green


def test_one_test_of_several_that_is_gone_is_only_listed(compare):
    write("base", [through("cblas"), through("cblas", test="test_sizes")])
    write("head", [through("cblas")])
    assert compare().headline == "Passed: 1 test in 1 cell; 1 gone"


@pytest.mark.parametrize(
    ("narrowing", "absent"),
    [
        ({"tier": "quick"}, through("cblas", test="test_sizes")),
        ({"routines": "ddot"}, through("cblas", "daxpy")),
        ({"filter": "keyword=cblas"}, through("fortran")),
        ({"symbols": "*_64"}, through("fortran")),
    ],
)
def test_what_was_not_selected_is_not_gone(compare, narrowing, absent):
    write("base", [through("cblas"), absent])
    write("head", [through("cblas")], properties=narrowing)
    found = compare()
    assert found.counts == {}
    assert "**1 cell not fully compared**" in found.markdown


@pytest.mark.parametrize(
    ("baseline", "why"),
    [
        ({"completed": False}, "it was cut off"),
        ({"properties": {"routines": "ddot"}}, "it left out"),
        ({"properties": {"tier": "quick"}}, "its tier was quick"),
        ({"cell": replace(MKL, shard=(1, 2))}, "a shard is missing"),
        ({"cell": BLIS}, "no run of the cell"),
        ({"expectations": None}, "does not record its expectations"),
    ],
)
def test_a_baseline_that_holds_less_is_never_no_change(compare, baseline, why):
    write("base", [through("cblas")], **{"cell": MKL, "expectations": [ENTRY]} | baseline)
    write("head", [through("cblas")], MKL, expectations=[ENTRY])
    found = compare()
    assert "no change" not in found.markdown
    (reason,) = found.not_compared
    assert why in reason


def test_a_cell_that_the_matrix_drops_is_gone_and_an_idle_one_is_not(compare):
    for folder, cell in [("base", MKL), ("base", BLIS), ("head", MKL)]:
        write(folder, [through("cblas")], cell)
    assert compare(expected=[MKL]).headline == "Passed: 1 test in 1 cell; 1 cell gone"
    assert compare().changes["cells_gone"][0]["cells"] == [BLIS.name]
    assert compare(expected=[MKL], idle={BLIS: "kept for nightly runs"}).counts == {}
    assert compare(expected=[MKL], optional=[BLIS]).not_compared == {
        "the cell has no results now": [BLIS.name]
    }


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"origin": "a.yaml:9", "reason": "reworded"}, ""),
        ({"when": {"n": ["9", "16..64"], "uplo": ["U"], "incx": ["1"]}}, ""),
        ({"when": {"n": ["8.."], "uplo": ["U"]}}, "wider"),
        ({"when": {"n": ["7"], "uplo": ["U"]}}, "wider"),
        ({"when": {"n": ["8..64"], "uplo": ["U", "L"]}}, "wider"),
        ({"when": {"n": ["8..64"]}}, "wider"),
        ({"about": []}, "wider"),
        ({"symptoms": ["crash", "hang"]}, "wider"),
        ({"routines": ["ddot", "sdot"]}, "wider"),
        ({"routines": ["dgemm"], "reason": "another bug"}, "new"),
    ],
)
def test_a_new_or_wider_expectation_is_told(compare, change, told):
    write("base", [through("cblas")], expectations=[ENTRY])
    write("head", [through("cblas")], expectations=[replace(ENTRY, **change)])
    found = compare()
    rows = found.changes["new_or_wider_expectations"]
    assert "".join(row["reason"].partition(":")[0] for row in rows) == told
    assert ("1 new or wider expectation" in found.headline) is bool(told)


@pytest.mark.parametrize(
    ("before", "now", "wider"),
    [
        (["8..", "not 13"], ["8.."], True),
        (["8..", "not 13"], ["not 13"], True),
        (["not 0", "not 1"], ["not 0"], True),
        (["not 0..3"], ["not 0"], True),
        (["8.."], ["8..", "not 13"], False),
        (["not 0"], ["not 0..3"], False),
        (["not 0"], ["1.."], False),
    ],
)
def test_barring_fewer_values_is_wider(compare, before, now, wider):
    for folder, values in (("base", before), ("head", now)):
        write(folder, [through("cblas")], expectations=[replace(ENTRY, when={"n": values})])
    assert bool(compare().changes["new_or_wider_expectations"]) == wider


@pytest.mark.parametrize(
    "before", [[passing("ddot")], [failing("ddot")], [passing("ddot"), known(2)]]
)
def test_more_excused_calls_are_told_and_are_no_fix(compare, before):
    write("base", before)
    write("head", [passing("ddot"), known(3)])
    assert compare().counts == {"known_deviations": 1, "new_known_deviations": 1}


def test_a_deviation_that_no_longer_shows_is_not_gone(compare):
    write("base", [passing("ddot"), known(2), skipped("hgemm")])
    write("head", [passing("ddot")])
    assert compare().counts == {}


def test_of_two_libraries_each_is_compared_with_itself(compare):
    for folder in ("base", "head"):
        attempt(folder, [failing("ddot")], given_library="/bad.so")
    attempt("base", [passing("ddot")], given_library="/good.so")
    assert compare().counts == {"still_failing": 1}
