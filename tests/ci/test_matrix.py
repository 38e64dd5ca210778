import json
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import jsonschema
import pytest

from blasmatrix.ci import matrix
from blasmatrix.ci.build import Builds
from blasmatrix.ci.git import changed_paths
from blasmatrix.ci.planned import PlannedCell
from blasmatrix.cli import main
from blasmatrix.errors import BlasmatrixError, UnavailableError, UsageError
from blasmatrix.results.store import read_run
from blasmatrix.settings import APIS, QUEUE_MODES, TIERS
from ci.tools import ROOT, git

TEXT = """
axes: {backend: [openblas, cublas], queue: [in_order, graph], api: rt}
default_queue: {cublas: discard_events}
exclude:
  - {backend: openblas, queue: graph, reason: no graphs on a CPU}
include:
  - backend: cublas
    suite: gtest
    toolchain: [dpcpp, acpp]
    binary: "{toolchain}/test_main_blas_{api}"
    build: echo ${api} {api}
    args: [--level, 1.10]
    env: {SWITCH: ON, SHARED: own}
    shards: 2
defaults: {tier: {pull_request: quick, nightly: full}, env: {SHARED: default, KEPT: 010}}
rules:
  - {match: {backend: cublas}, runner: [self-hosted, NVIDIA], required: false}
  - {match: {toolchain: acpp}, events: nightly}
changes:
  - {paths: "*.md", backends: []}
  - {paths: src/cublas/gemm*, backends: cublas, routines: "?gemm"}
  - {paths: src/cublas/*, backends: cublas}
  - {paths: src/dot.c, routines: [sdot, ddot]}
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def put(text):
        Path("matrix.yaml").write_text(text)
        return Path("matrix.yaml")

    return put


def names(found):
    return [planned.cell.name for planned in found.cells]


def test_cells_are_the_axes_less_exclusions_plus_inclusions(write):
    found = matrix.load(write(TEXT))
    assert names(found) == [
        "openblas-in_order-rt",
        "cublas-in_order-rt",
        "cublas-graph-rt",
        "cublas-discard_events-dpcpp-gtest-1of2-rt",
        "cublas-discard_events-dpcpp-gtest-2of2-rt",
    ]
    with pytest.raises(UsageError, match="excluded from the matrix: no graphs on a CPU"):
        found.find("openblas-graph-rt")
    with pytest.raises(UsageError, match="did you mean 'cublas-graph-rt'"):
        found.find("cublas-graph")


def test_options_are_layered_and_kept_as_typed(write):
    planned = matrix.load(write(TEXT)).find("cublas-discard_events-acpp-gtest-2of2-rt")
    assert planned.env == {"SHARED": "own", "KEPT": "010", "SWITCH": "ON"}
    assert planned.binary == "acpp/test_main_blas_rt"
    assert planned.build == "echo ${api} rt"
    assert planned.args == ("--level", "1.10")
    assert not planned.required


def test_the_event_chooses_cells_and_tiers(write):
    usual, nightly = matrix.load(write(TEXT)), matrix.load(event="nightly")
    assert len(usual.cells) == 5
    assert usual.cells[0].tier == "quick"
    assert len(nightly.cells) == 7
    assert nightly.cells[0].tier == "full"


@pytest.mark.parametrize(
    ("changed", "selected"),
    [
        (["docs/a.md"], {}),
        (["src/cublas/gemm.cu"], {"cublas": ("?gemm",)}),
        (["src/cublas/gemm.cu", "src/cublas/handle.cu"], {"cublas": ()}),
        (
            ["src/cublas/gemm.cu", "src/dot.c", "README.md"],
            {"cublas": ("?gemm", "sdot", "ddot"), "openblas": ("sdot", "ddot")},
        ),
        (["src/dot.c", "unlisted.c"], {"cublas": (), "openblas": ()}),
    ],
)
def test_changed_paths_select_backends_and_routines(write, changed, selected):
    cells = matrix.load(write(TEXT), changed=changed).cells
    assert {planned.cell.backend: planned.routines for planned in cells} == selected


def test_a_change_leaves_a_benchmark_its_own_shapes(write):
    """`bench` refuses routines that none of its shapes has."""
    text = TEXT.replace("include:", "include:\n  - {backend: blis, suite: perf, shapes: 'dgemm:8'}")
    found = matrix.load(write(text), changed=["src/dot.c"])
    assert found.find("blis-in_order-perf-rt").routines == ()


def test_the_plan_names_the_same_cells_even_where_no_job_starts(write, capsys):
    write(TEXT)
    assert main(["matrix", "--github", "--plan", "plan.json", "--offline", "amd, nvidia"]) == 0
    (job,) = json.loads(capsys.readouterr().out)["include"]
    assert job["command"] == "job openblas-in_order-rt --file=matrix.yaml --event=pull_request"
    planned, whole = matrix.load(Path("plan.json")).cells, matrix.load().cells
    assert [(p.cell, p.required) for p in planned] == [(p.cell, p.required) for p in whole]


def test_the_plan_carries_the_work_and_the_cells_that_are_left_out(write):
    found = matrix.load(write(TEXT), changed=["src/cublas/gemm.cu"])
    Path("plan.json").write_text(matrix.as_plan(found.cells + found.idle))
    plan = matrix.load(Path("plan.json"))
    assert [each.work() for each in plan.cells] == [each.work() for each in found.cells]
    assert plan.cells[0].work() == {"tier": "quick", "routines": "?gemm"}
    assert {each.skipped for each in plan.idle} == {
        "the changed paths do not select it",
        "kept for nightly runs",
    }


def test_a_plan_in_which_only_the_event_leaves_cells_out_has_no_key_for_that(write):
    write(TEXT)
    assert main(["matrix", "--plan", "plan.json"]) == 0
    assert "skipped" not in Path("plan.json").read_text()
    assert {each.skipped for each in matrix.load(Path("plan.json")).idle} == {
        "kept for nightly runs"
    }


def test_a_nightly_plan_names_the_cells_that_are_kept_for_pull_requests(write):
    write("include: [{backend: mkl, events: nightly}, {backend: blis, events: pull_request}]")
    assert main(["matrix", "--event", "nightly", "--plan", "plan.json"]) == 0
    plan = matrix.load(Path("plan.json"))
    assert {each.cell.backend for each in plan.cells} == {"mkl"}
    assert {each.skipped for each in plan.idle} == {"kept for pull_request runs"}


def test_the_plan_asks_a_built_benchmark_to_compare_with_the_base(write):
    write("include: [{backend: custom, api: rt, suite: perf, build: make, library: x.so}]")
    git(".", "init")
    git(".", "commit", "--allow-empty", "-m", "Start")
    assert main(["matrix", "--base", "HEAD", "--plan", "plan.json"]) == 0
    assert matrix.load(Path("plan.json")).cells[0].against == "a baseline"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "include:\n- {backend: mkl, args: -k dot}",
            ":2: 'args' does nothing here: it is for gtest",
        ),
        ("axes: {backend: mkl}\ndefaults: {shapes: ddot}", ":2: 'shapes' does nothing here"),
        (
            "axes: {backend: mkl, suite: [conformance, perf]}\n"
            "rules: [{match: {suite: perf}, tier: full}]",
            ":2: 'tier' does nothing here: it is for conformance cells",
        ),
        ("axes: {backend: mkl, suite: [conformance, perf]}\ndefaults: {tier: full}", ""),
    ],
)
def test_an_option_that_no_cell_of_its_entry_uses_gets_a_warning(write, capsys, text, said):
    write(text)
    assert main(["matrix"]) == 0
    warnings = capsys.readouterr().err
    assert said in warnings
    assert warnings.count("\n") == (1 if said else 0)


def test_the_limit_of_a_call(write):
    (planned, _) = matrix.load(write("include: [{backend: mkl, call_timeout_seconds: 9}]")).cells
    assert planned.call_timeout_seconds == 9


def test_among_thousands_of_rules_the_last_that_matches_decides(write):
    variants = [f"v{number}" for number in range(2500)]
    rules = [{"match": {"variant": name}, "runner": name} for name in variants]
    rules += [{"match": {"variant": name, "api": "ct"}, "runner": "ct"} for name in variants]
    cells = matrix.load(
        write(json.dumps({"axes": {"backend": "mkl", "variant": variants}, "rules": rules}))
    ).cells
    assert [each.runner[0] for each in cells if each.cell.api == "rt"] == variants
    assert {each.runner[0] for each in cells if each.cell.api == "ct"} == {"ct"}


MISTAKES = {
    ":3: unknown backend 'cublass'; did you mean 'cublas'?": "axes:\n backend:\n  - cublass",
    ":2: unknown queue 'inorder'": "axes:\n {backend: mkl, queue: [graph, inorder]}",
    ":2: unknown variant 'b'": "axes: {backend: mkl, variant: a}\nrules: [{match: {variant: b}}]",
    ":2: an entry of 'exclude' needs 'reason'": "axes: {backend: mkl}\nexclude: [{api: rt}]",
    ":1: 'variant' must be 1 to 40 letters": "axes: {backend: mkl, variant: ../up}",
    ":1: 'variant' must be 1 to 40 letters,": 'axes: {backend: mkl, variant: "a\\n"}',
    ":2: mkl-in_order-gtest-rt needs a 'binary'": "include:\n- {backend: mkl, suite: gtest}",
    ":2: custom-in_order-rt needs a 'library'": "include:\n- {backend: custom}",
    ":3: mkl-in_order-rt is already included on line 2": "include:\n" + "- backend: mkl\n" * 2,
    "one name": "include: [{backend: mkl, variant: perf}, {backend: mkl, suite: perf}]",
    "needs a newer blasmatrix": "format: 2\nnew_key: 1\naxes: {backend: mkl}",
    "needs 'axes' or 'include'": "format: 1",
    "512 jobs, but GitHub runs 256": "include: [{backend: mkl, shards: 256, job: '{api}'}]",
    "no family of tests": "include: [{backend: mkl, without: {arguments: it hangs}}]",
    "'test_memory' needs a reason": "include: [{backend: mkl, without: {test_memory: ' '}}]",
    "limit of 10,000 cells": f"axes: {{backend: mkl, variant: {[f'v{n}' for n in range(6000)]}}}",
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistake_gets_one_message(write, capsys, said):
    write(MISTAKES[said])
    assert main(["matrix", "--github"]) == 2
    out, error = capsys.readouterr()
    assert out == ""
    assert error.count("\n") == 1
    assert said in error


def test_the_schema_the_code_and_the_manual_agree():
    schema = json.loads(matrix.SCHEMA_FILE.read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    known = schema["definitions"]
    assert [known["queues"]["else"], known["apis"]["else"], known["tier"]] == [
        {"enum": list(values)} for values in (QUEUE_MODES, APIS, TIERS)
    ]
    options = set(schema["properties"]["defaults"]["properties"])
    assert options == {field.name for field in fields(PlannedCell)} - {
        "cell",
        "root",
        "toolchain",
        "seed",
        "skipped",
    } | {"shards"}
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs/matrix.md").read_text(), re.MULTILINE)
    assert options | set(schema["properties"]) <= set(documented)


@pytest.mark.parametrize("path", ["matrix.yaml", "examples/onemath/matrix.yaml"])
def test_the_shipped_matrices_keep_gpu_cells_on_their_own_runners(path):
    cells = matrix.load(ROOT / path, "nightly").cells
    assert {p.runner for p in cells if p.cell.backend == "cublas"} == {("self-hosted", "nvidia")}


def test_base_and_head_are_both_built_in_a_shallow_checkout(tmp_path):
    origin, checkout = tmp_path / "origin", tmp_path / "checkout"
    (origin / "sub").mkdir(parents=True)
    text = "include: [{backend: cublas, build: cp source $TO, library: lib, env: {TO: lib}}]"
    (origin / "sub/matrix.yaml").write_text(text)
    git(origin, "init")
    for version in ("first", "base", "head"):
        (origin / "sub/source").write_text(version)
        git(origin, "add", ".")
        git(origin, "commit", "-m", version)
    git(tmp_path, "clone", "--depth=2", origin.as_uri(), checkout)
    planned = matrix.load(checkout / "sub/matrix.yaml").cells[0]
    with Builds() as builds:
        head, base = builds.prepare(planned), builds.prepare_at(planned, "HEAD^1")
        assert base.library.read_text() == "base"
        assert head.library.read_text() == "head"
    assert head.backend == "cublas"
    assert not base.library.exists()
    assert changed_paths(planned.root, "HEAD^1") == ["sub/source"]
    with pytest.raises(UsageError, match="is no commit"):
        changed_paths(planned.root, "--output=x")


def test_a_build_stops_at_its_first_failing_line(write):
    (planned, _) = matrix.load(write('include: [{backend: mkl, build: "false\\ntouch x"}]')).cells
    with pytest.raises(BlasmatrixError, match="ended with status 1"):
        Builds().prepare(planned)
    assert not Path("x").exists()


def test_a_cell_for_another_cpu_is_unavailable(write):
    (planned, _) = matrix.load(write("include: [{backend: mkl, cpu_flags: avx9000}]")).cells
    with pytest.raises(UnavailableError, match="this CPU lacks avx9000"):
        Builds().prepare(planned)


def test_the_shards_of_a_cell_run_every_test_once(write):
    entry = {"backend": "openblas", "api": "rt", "tier": "quick", "routines": "?axpy", "jobs": 1}
    write(json.dumps({"include": [entry, entry | {"variant": "split", "shards": 3}]}))
    tests = {"": [], "split": []}
    for planned in matrix.load().cells:
        subprocess.run([sys.executable, "-m", "blasmatrix", *planned.command()], check=True)
        run = read_run(Path("reports", planned.cell.folder, "test_main_blas_rt.json"))
        tests[planned.cell.variant] += [
            (test.classname, test.name, test.calls) for test in run.tests
        ]
    assert sorted(tests["split"]) == sorted(tests[""])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("include: [{backend: blis, routines: dgem}]", "no routine matches 'dgem'"),
        ("axes: {backend: blis}\nchanges: [{paths: a, routines: dgem}]", "matches 'dgem'"),
        ("include: [{backend: blis, events: nightly, routines: dgem}]", "matches 'dgem'"),
        ("include: [{backend: blis, suite: perf, shapes: 'ddot:4x4'}]", "ddot takes n"),
        ("include: [{backend: blis, without: {test_argument: x}}]", "mean 'test_arguments'"),
        ("include: [{backend: blis}, {backend: blis}]", "give each a 'variant'"),
    ],
)
def test_the_command_finds_what_would_stop_a_cell_later(write, capsys, text, said):
    assert main(["matrix", "--matrix", str(write(text))]) == 2
    assert said in capsys.readouterr().err


def test_a_googletest_cell_may_name_routines_that_only_its_binary_has(write):
    write("""
include:
  - {backend: x, suite: gtest, binary: b, routines: gemm}
  - {backend: y, suite: gtest, binary: b}
changes: [{paths: a, routines: trsm}]
""")
    assert main(["matrix"]) == 0


@pytest.mark.parametrize("command", ["run", "bench", "gtest"])
def test_a_matrix_is_never_ignored(write, capsys, command):
    assert main([command, "--matrix", str(write(TEXT))]) == 2
    assert "--matrix needs --cell" in capsys.readouterr().err


def test_a_refused_cell_of_the_matrix_is_on_record(write):
    write("include: [{backend: x, api: rt, suite: gtest, binary: /bin/true}]")
    assert main(["gtest", "--cell", "*"]) == 2
    (file,) = Path("reports").glob("*/*.json")
    assert "no binary of GoogleTest" in read_run(file).obstacle


@pytest.mark.parametrize("cells", ["blis-*-rt", "blis-*"])
def test_brief_cells_leave_their_reasons_to_the_report(write, capfd, cells):
    write("include: [{backend: blis, cpu_flags: avx9000}]")
    assert main(["run", "--cell", cells, "--brief"]) == 3
    printed = "".join(capfd.readouterr())
    assert "avx9000" not in printed
    assert "cannot run here" not in printed
    assert main(["report", "reports"]) == 1
    assert capfd.readouterr().out.count("could not run here: this CPU lacks avx9000") == 1
