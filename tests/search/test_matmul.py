"""The backend cublaslt, on a simulated GPU whose library has two algorithms and maybe a fault."""

import os
import re
import subprocess
from dataclasses import replace

import pytest

from blasmatrix import api, backends
from blasmatrix.backends.base import package_folders
from blasmatrix.cases import ids
from blasmatrix.cases.calls import Setup
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.engine.faults import CallRunner
from blasmatrix.engine.matmul_plans import MatmulPlans
from blasmatrix.repro.rerun import rerun
from blasmatrix.routines import ROUTINES
from search import device

HALF, FP8, QUANTISED = "matmul_f16_f16_f16", "matmul_e4m3_e4m3_bf16", "matmul_e4m3_e4m3_e4m3"


@pytest.fixture(scope="module")
def nvidia():
    """The folder of NVIDIA's headers and libraries."""
    found = [p for each in package_folders("nvidia") for p in each.glob("*/include/cublasLt.h")]
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs nvidia-cublas")
    return found[0].parents[1]


@pytest.fixture(scope="module")
def library(nvidia):
    return device.build('#include "matmul.cu"', nvidia / "include")


@pytest.fixture
def settings(simulated, library, tmp_path):
    env = {"SIMULATED_LIBRARY": str(library), "SIMULATED_MEMORY": str(1 << 16)}
    return api.Settings("matmul", library, jobs=1, env=env, out=tmp_path)


def planted(settings, fault, **changes):
    return replace(settings, env={**settings.env, "PLANTED": fault}, **changes)


def first_fault(settings, routine, plan):
    """The first fault that a plan shows."""
    with Checker(detect(settings)) as checker:
        runner = CallRunner(checker)
        for calls in plan(MatmulPlans(checker, ROUTINES[routine], Setup("host"))):
            runner.run([calls])
            if runner.faults:
                return runner.faults[0]
    return None


def fails_in_c(source):
    build = re.search(r"^ \*   (cc .*)", source.read_text(), re.MULTILINE)[1]
    run = re.search(r"^ \*   (.*\./repro)$", source.read_text(), re.MULTILINE)[1]
    subprocess.run(build, shell=True, cwd=source.parent, check=True)
    return subprocess.run(run, shell=True, cwd=source.parent).returncode == 1


@pytest.mark.parametrize(
    ("seed", "changes"),
    [
        (1, {"routines": f"{QUANTISED},matmul_s8_s8_s8"}),
        (2, {"routines": "matmul_bf16_bf16_bf16,matmul_s8_s8_s32", "api": "ct"}),
        (3, {"routines": "matmul_e5m2_e4m3_f16,matmul_tf32_tf32_f32", "queue": "out_of_order"}),
    ],
)
def test_a_sound_library_is_clean_and_its_algorithms_are_reported(settings, seed, changes):
    result = api.run(replace(settings, tier="quick", seed=seed, **changes))
    assert result.green
    assert result.properties["algorithms"].startswith("1, 2, in ")
    assert {tuple(each.checked) for each in result.kernels.values()} == {
        ("product<1>", "product<2>")
    }


@pytest.mark.parametrize(
    ("fault", "routine", "plan", "symptom", "message"),
    [
        ("ignored_scale", FP8, MatmulPlans.algorithms, "wrong value", "d["),
        ("bias_axis", HALF, MatmulPlans.algorithms, "wrong value", ""),
        ("stale_amax", QUANTISED, MatmulPlans.algorithms, "wrong value", "amax["),
        ("wrong_mask", HALF, MatmulPlans.algorithms, "wrong value", "mask["),
        ("zeroed_workspace", HALF, MatmulPlans.algorithms, "wrong value", ""),
        ("uneven_split", HALF, MatmulPlans.splits, "wrong value", ""),
        ("refused_offer", HALF, MatmulPlans.algorithms, "valid call refused", "the library"),
        ("workspace_overrun", HALF, MatmulPlans.algorithms, "crash", ""),
        ("broadcast_ignored", HALF, MatmulPlans.algorithms, "wrong value", ""),
        ("quick_gelu", HALF, MatmulPlans.algorithms, "wrong value", "d["),
        ("short_gradient", HALF, MatmulPlans.algorithms, "wrong value", "dbias["),
        ("narrow_ld", HALF, MatmulPlans.far, "crash", ""),
        ("zero_scale", FP8, MatmulPlans.zero_scales, "wrong value", "d["),
    ],
)
def test_a_planted_fault_is_found(settings, fault, routine, plan, symptom, message):
    found = first_fault(planted(settings, fault), routine, plan)
    assert found.symptom == symptom
    assert found.detail.message.startswith(message)


@pytest.mark.slow
def test_a_failure_is_shrunk_names_its_algorithm_and_replays_in_c(settings):
    faulty = planted(settings, "zeroed_workspace", routines=FP8, tier="quick")
    (failure,) = api.run(faulty, ["-k", "algorithms"]).failures
    finding = failure.findings[0]
    wanted = {"algorithm": "2", "workspace": "dirty", "m": "8"}
    assert finding.arguments.items() >= wanted.items()
    assert finding.kernels == ["product<2>"]
    (again,) = rerun([finding.call_id], faulty, shrinking=False)
    assert fails_in_c(again.path)
    (sound,) = rerun([finding.call_id], settings, shrinking=False)
    assert not fails_in_c(sound.path)


@pytest.mark.parametrize(
    ("fault", "call"),
    [
        ("block_index", f"{FP8}:m=132,n=4,k=144,scaling=blocks_a"),
        ("stale_amax", f"{QUANTISED}:m=4,n=4,k=4,scaling=tensor,maxima=both,epilogue=gelu_aux"),
        ("bias_axis", "matmul_e4m3_e5m2_e5m2:m=4,n=4,k=4,epilogue=bias,source=column"),
    ],
)
def test_a_reproducer_tells_a_faulty_library_from_a_sound_one(settings, fault, call):
    call += ",transa=T,transb=N,alpha=1,beta=1"
    (faulty,) = rerun([call], planted(settings, fault), shrinking=False)
    assert faulty.symptom == "wrong value"
    assert fails_in_c(faulty.path)
    (sound,) = rerun([call], settings, shrinking=False)
    assert not sound.symptom
    assert not fails_in_c(sound.path)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [("epilogue=gelu,layout=row", "offers no algorithm"), ("algorithm=1,splits=2", "supports")],
)
def test_a_declined_call_is_left_out_with_its_reason(settings, arguments, reason):
    call = ids.parse_id(f"{HALF}:transa=N,transb=N,m=4,n=4,k=4,alpha=1,beta=0,{arguments}", "host")
    with Checker(detect(settings)) as checker:
        runner = CallRunner(checker)
        runner.run([call])
    assert not runner.checked
    assert not runner.faults
    assert [reason in each for each in runner.dropped] == [True]


def test_a_matmul_is_checked_and_timed(settings):
    shape = f"{FP8}:32,scaling=tensor,epilogue=gelu_bias"
    (timing,) = api.bench(settings, shape=[shape]).timings
    assert timing.gflops * timing.seconds == pytest.approx(2 * 32**3 / 1e9, rel=0.01)


def test_the_binding_builds_against_the_real_header_and_library(nvidia):
    backend = backends.create("cublaslt", next(nvidia.glob("lib/libcublasLt.so.*")))
    assert backend.described(backend.inspect()).compile().exists()
