"""A new user's mistakes get a message that names the cure, and lose nothing."""

from pathlib import Path

import pytest

from blasmatrix import api
from blasmatrix.cases.ids import format_id, parse_id
from blasmatrix.cli import main
from blasmatrix.engine.omissions import symbol_sets
from blasmatrix.errors import UsageError
from blasmatrix.oracle import expectations
from blasmatrix.perf.options import BenchOptions


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_api_takes_strings_for_paths_and_a_list_of_routines():
    given = api.Settings(library="a.so", routines=["ddot", "?gemm"], out="x", env={"THREADS": 2})
    assert given == api.Settings(
        library=Path("a.so"), routines="ddot,?gemm", out=Path("x"), env={"THREADS": "2"}
    )
    assert given.out == Path("x")
    options = BenchOptions(shape="ddot:64", against=Path("b.so"))
    assert options.shape == ("ddot:64",)
    assert options.against == "b.so"


def test_the_api_takes_one_path_for_a_report():
    Path("results").mkdir()
    assert api.report("results", "report").headline == "Failed: no results were found"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: api.Settings(jobs="2"), "jobs must be a whole number, not '2'"),
        (lambda: api.Settings(out=None), "out must be a path, not None"),
        (lambda: api.Settings(timeout=-1), "timeout cannot be negative"),
        (lambda: api.run("openblas"), "must be a Settings"),
        (lambda: api.bench(shapes=["ddot:64"]), "shapes must be a path"),
        (lambda: api.bench(shapes="ddot:64"), "a shape itself is a --shape"),
        (lambda: api.run(api.Settings(out=__file__)), "is a file, and a folder is needed"),
    ],
)
def test_the_api_refuses_bad_arguments_by_name(call, said):
    with pytest.raises(UsageError, match=said):
        call()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "--libary", "x.so"], "Did you mean --library?"),
        (["run", "-x"], "Options for pytest go after --."),
        (["gtest", "binary", "--gtest_filter=X"], "--arg=ARGUMENT"),
        (["gtest", "binary", "--", "--gtest_filter=X"], "--arg=ARGUMENT"),
    ],
)
def test_an_unknown_option_gets_the_usage_of_its_command_and_a_hint(words, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    printed = capsys.readouterr().err
    assert printed.startswith(f"usage: blasmatrix {words[0]} ")
    assert said in printed


@pytest.mark.parametrize("symbol", ["cblas_zdotc_sub", "zdotc_"])
def test_an_id_that_starts_with_a_symbol_is_told_its_routine(symbol):
    with pytest.raises(UsageError, match="the routine's name, zdotc,"):
        parse_id(f"{symbol}:n=7")


def test_an_id_may_have_spaces():
    assert format_id(parse_id("ddot: n = 7, incx=2, ")) == format_id(parse_id("ddot:n=7,incx=2"))


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["when:", "  incx: 1", "  n: '>0'"], r"7: n cannot be '>0': .* such as 1\.\."),
        (["when:", "- {n: 1}", "- {m: 1}"], "7: unknown argument 'm'"),
        (["seen: newest"], "5: .*newest"),
        (["versions: newest"], "5: .*newest"),
    ],
)
def test_a_mistake_in_an_expectation_has_the_line_of_its_key(lines, said):
    entry = "\n  ".join(["- reason: x", "routines: ddot", "symptom: crash", *lines])
    Path("known.yaml").write_text(f"deviations:\n{entry}\n")
    with pytest.raises(UsageError, match=rf"known\.yaml:{said}"):
        expectations.load(Path("known.yaml"), None)


def test_a_library_that_exports_no_routine_is_told_the_usual_causes(build_tiny, capsys):
    assert main(["repro", "ddot:n=7", "--library", str(build_tiny("-fvisibility=hidden"))]) == 2
    assert 'need extern "C", and -fvisibility=hidden hides them' in capsys.readouterr().err


def test_gsls_own_functions_are_not_offered_as_blas(build_tiny):
    library = build_tiny("-Dcblas_daxpy=gsl_blas_daxpy")
    assert not any("gsl" in each.subject for each in symbol_sets(library, frozenset()))


def test_a_reproducer_is_replaced_by_no_other_library_and_by_no_pass(tiny, monkeypatch, capsys):
    other = Path("libother.so")
    other.write_bytes(tiny.read_bytes())
    for library, fault in ((tiny, "remainder"), (other, "remainder"), (tiny, "")):
        monkeypatch.setenv("FAULT", fault)
        words = ["repro", "daxpy:n=7,alpha=1", "--no-shrink", "--library", str(library)]
        assert main(words) == bool(fault)
        assert f"\n  library: {library}\n" in capsys.readouterr().out
    assert len(list(Path("reports").glob("*.c"))) == 3


@pytest.mark.parametrize("reads", [False, True])
def test_a_reproducer_sets_variables_unless_its_library_cannot_read_them(build_tiny, reads):
    # With the macro, the library has a function of its own in the place of getenv.
    Path("none.c").write_text("char *nothing(const char *name) { return 0; }")
    library = build_tiny() if reads else build_tiny("-Dgetenv=nothing", "none.c")
    assert main(["repro", "ddot:n=7", "--library", str(library)]) == 0
    (source,) = Path("reports").glob("*.c")
    assert ("MKL_NUM_THREADS=" in source.read_text()) == reads
