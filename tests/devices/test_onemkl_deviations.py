"""Each known deviation of oneMKL's SYCL interface, in a program without the harness."""

import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("onemkl_deviations.cpp")
CASES = [
    "dot_overtakes_its_queue",
    "rotmg_rescales_inexactly",
    "rotg_underflows",
    "grouped_axpy_refuses_negative_n",
    "grouped_gemv_stops_at_empty_x",
    "grouped_gemv_stops_at_empty_y",
    "strided_syrk_wants_large_lda",
    "strided_half_writes_between",
    "strided_int_writes_between",
    *(f"mixed_gemm_without_{size}" for size in "mnk"),
    "bias_drops_offset_without_k",
    *(f"bias_{layout}_conjugates_{name}" for layout in ("col", "row") for name in "ab"),
]


@pytest.fixture(scope="module")
def run(start, tmp_path_factory):
    backend = start("onemkl_sycl").backend
    if backend.properties["device_type"] != "cpu":
        pytest.skip("the deviations are those of the CPU device")
    lib, program = backend.path.parent, tmp_path_factory.mktemp("onemkl") / "deviations"
    layers = ("sycl_blas", "intel_ilp64", "sequential", "core")
    command = ["c++", "-std=c++17", "-w", "-DMKL_ILP64", f"-I{lib.parent}/include", SOURCE]
    command += [f"-L{lib}", f"-Wl,--disable-new-dtags,--no-as-needed,-rpath,{lib}"]
    command += [next(lib.glob(f"libmkl_{layer}.so.*")) for layer in layers]
    subprocess.run([*command, "-lsycl", "-lOpenCL", "-o", program], check=True)
    environment = {**backend.environment, **os.environ}
    return lambda case, seconds=60: subprocess.run(
        [program, case], env=environment, timeout=seconds, capture_output=True
    )


@pytest.mark.parametrize("case", CASES)
def test_the_fault_shows(run, case):
    assert run(case).returncode == 0


def test_rotmg_hangs(run):
    with pytest.raises(subprocess.TimeoutExpired):
        run("rotmg_hangs", 2)
