from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix.backends.portable import autotune, tuning
from blasmatrix.backends.portable.kernels import REDUCTIONS
from blasmatrix.backends.portable.launcher import Launcher, Vector
from blasmatrix.backends.portable.runtime import DeviceModel, Pointer
from blasmatrix.backends.portable.tuning import Shape
from blasmatrix.cli import main
from blasmatrix.errors import UsageError

HOPPER = DeviceModel("cuda-sm_90", units=132, lanes=32, largest_group=1024)
SMALL, LARGE = Shape(64, 1, 1, True), Shape(256, 8, 4, False)
quick = settings(derandomize=True, deadline=None, database=None)


@pytest.fixture
def own_table(tmp_path, monkeypatch):
    path = tmp_path / "table.yaml"
    monkeypatch.setenv(tuning.VARIABLE, str(path))
    return path


def test_a_size_takes_the_first_row_that_covers_it():
    rows = {100: SMALL, 200: LARGE}
    chosen = [tuning.choose(rows, HOPPER, size) for size in (0, 100, 101, 200, 10**12)]
    assert chosen == [SMALL, SMALL, LARGE, LARGE, LARGE]


@quick
@given(st.lists(st.sampled_from([SMALL, LARGE]), min_size=1), st.integers(0, 200))
def test_merging_rows_changes_no_choice(shapes, size):
    rows = {10 * (index + 1): shape for index, shape in enumerate(shapes)}
    assert tuning.choose(autotune.merged(rows), HOPPER, size) == tuning.choose(rows, HOPPER, size)


@quick
@given(
    units=st.integers(1, 2000),
    kind=st.sampled_from([(32, 1024, False), (1, 256, False), (1, 4096, True)]),
    power=st.integers(12, 32),
)
def test_every_device_has_a_default_and_something_to_measure(units, kind, power):
    target = DeviceModel("new", units, *kind)
    assert tuning.choose(None, target, 1 << power).fits(target)
    assert any(autotune.candidates(REDUCTIONS["sdot"], target, 1 << power))


def asked_of_hopper(routine, n, increment):
    """The launcher, the one variant that it loads for a call, and its number of groups."""
    runtime = Mock(target=HOPPER)
    launcher, vector = Launcher(runtime), Vector(Pointer(None, 0), increment)
    launcher.kernel = lambda variant: variant
    launcher.enqueue(routine, n, *[vector] * REDUCTIONS[routine].operands, result=vector.pointer)
    return launcher, *runtime.launch.call_args.args[:2]


@quick
@given(st.sampled_from(list(REDUCTIONS)), st.integers(0, 31), st.integers(-9, 9))
def test_every_kernel_that_a_call_needs_is_among_those_built_ahead(routine, power, increment):
    launcher, variant, _ = asked_of_hopper(routine, 1 << power, increment)
    assert variant in launcher.variants()


def test_a_wide_stride_is_spread_over_the_groups_that_are_launched():
    _, variant, groups = asked_of_hopper("ddot", 100_000, 17)
    tiles = 100_000 / (variant.group_size * variant.unroll * 2)
    assert tiles > groups / 2 > 16


def test_the_users_table_is_laid_over_the_shipped_one(own_table):
    tuning.write(own_table, {HOPPER.name: {"sdot": {200: LARGE, 100: SMALL}}})
    rows = tuning.in_use(HOPPER)
    assert list(rows["sdot"].items()) == [(100, SMALL), (200, LARGE)]
    assert rows["ddot"] == tuning.read(tuning.SHIPPED)[HOPPER.name]["ddot"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "upgrade blasmatrix"),
        ("sdot", "sdit", "did you mean 'sdot'"),
        ("group_size: 256", "group_size: 250", "250"),
        ("group_size: 256", "group_size: 16", "cannot launch the row of sdot for 100 bytes"),
        ("groups: 8", "groups: 4000", "cannot launch"),
        ("groups: 8", "groups: 0", "groups"),
        ("unroll: 4, ", "", "needs 'unroll'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(own_table, old, new, message):
    tuning.write(own_table, {HOPPER.name: {"sdot": {100: LARGE}}})
    own_table.write_text(own_table.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        tuning.in_use(HOPPER)


def test_tune_writes_a_table_that_the_launcher_follows(launcher, own_table, monkeypatch):
    tuning.write(own_table, {"other": {"sdot": {100: SMALL}}})
    assert main(["tune", "--routines", "DZASUM", "--largest", "13", "--out", str(own_table)]) == 0
    table, runtime = tuning.read(own_table), launcher.runtime
    assert table["other"] == {"sdot": {100: SMALL}}
    assert set(table[runtime.target.name]) == {"dasum", "dasum strided"}

    table[runtime.target.name]["dasum"][1 << 20] = Shape(64, 3, 1, True)
    tuning.write(own_table, table)
    launches, launch = [], runtime.launch
    monkeypatch.setattr(runtime, "launch", lambda *each: (launches.append(each), launch(*each)))
    assert Launcher(runtime).compute("dasum", 9000, Vector(runtime.upload(np.ones(9000)))) == 9000
    assert launches[0][1:3] == (3, 64)


def test_tune_refuses_an_unknown_routine_and_spares_a_foreign_file(tmp_path, capsys):
    out = tmp_path / "notes.yaml"
    assert main(["tune", "--routines", "dgemm", "--out", str(out)]) == 2
    assert "no routine matches 'dgemm'" in capsys.readouterr().err
    out.write_text("mine: 1\n")
    assert main(["tune", "--out", str(out)]) == 2
    assert out.read_text() == "mine: 1\n"
