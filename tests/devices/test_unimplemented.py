"""A library that declares routines and then declines them, as oneMath's backends do."""

import subprocess
from dataclasses import replace

import pytest

from blasmatrix import backends
from blasmatrix.pytest_plugin.launch import launch
from blasmatrix.report import build_report
from blasmatrix.settings import Settings
from devices.declining import SOURCE, Declining


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs the suites on a library that declines the calls for which a C condition holds."""
    folder = tmp_path_factory.mktemp("declining")

    def run(name, condition):
        library = folder / f"{name}.so"
        command = ["cc", "-shared", "-fPIC", f"-DDECLINED=({condition})", "-xc", "-", "-o", library]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        settings = Settings("custom", library, tier="quick", routines="dsca?", jobs=1)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(backends, "kind", lambda _: Declining)
            return launch(replace(settings, out=folder / name), []), folder / name

    return run


@pytest.fixture(scope="module")
def whole(run):
    return run("whole", "0")


def outcomes(results, family):
    return {t.name: (t.outcome, t.message) for t in results.tests if t.name.startswith(family)}


def against(baseline, folder):
    return build_report([folder], folder.with_suffix(".report"), baseline=baseline)


@pytest.mark.parametrize("family", ["test_exact", "test_ordering"])
def test_each_separate_route_has_its_own_test(whole, family):
    routes = ("usm", "usm-row", "buffer", "buffer-row")
    assert outcomes(whole[0], family) == {f"{family}[dscal-{r}]": ("passed", "") for r in routes}


def test_a_declined_route_is_skipped_and_red_against_a_baseline_that_had_it(run, whole):
    results, folder = run("route", "buffer && row")
    exact = outcomes(results, "test_exact")
    assert exact.pop("test_exact[dscal-buffer-row]") == ("skipped", "not today")
    assert set(exact.values()) == {("passed", "")}
    assert results.green
    assert not against(whole[1], folder).green
    assert against(folder, folder).green


def test_another_interface_takes_over_the_tests_that_run_once(run):
    results, _ = run("interface", "!buffer")
    assert outcomes(results, "test_numerics") == {"test_numerics[dscal-buffer]": ("passed", "")}


def test_declined_arguments_are_skipped_and_red_against_a_baseline_that_had_them(run, whole):
    results, folder = run("arguments", "n == 3")
    assert results.green
    assert any("not today" in test.message for test in results.tests if test.known)
    assert not against(whole[1], folder).green
    assert against(folder, folder).green
