"""What surrounds the timing: the loop's operands, turns on a device, throttling and the history."""

import fcntl
import os
import resource
from types import SimpleNamespace

import numpy as np
import pynvml
import pytest

from blasmatrix.driver import timing
from blasmatrix.engine import device_lock
from blasmatrix.engine.checker import Checker
from blasmatrix.engine.detect import detect
from blasmatrix.messages import Sample, TakeSample
from blasmatrix.perf import shapes, stored
from blasmatrix.perf.conditions import HostWatch, NvidiaWatch
from blasmatrix.perf.library import BenchedLibrary
from blasmatrix.perf.sampling import Measurement
from blasmatrix.results.model import Cell, Run, Timing
from blasmatrix.settings import Settings
from in_driver import in_driver
from perf.jobs import arena_after

REPEATED = "strsm strmm stbsv stpmv ctrsv sscal saxpby srot srotm sger sdot"


@pytest.fixture(scope="module")
def openblas():
    with Checker(detect(Settings(), loops=True)) as checker:
        yield checker


def after_calls(checker, text, count, in_c=True):
    """The call's arena before, and once it has been made that many times."""
    (configuration,) = shapes.parse(text)
    request = BenchedLibrary(checker).stage(checker.target.routed(configuration.calls)).request
    before = checker.driver.arena.view(0)[: request.block.size].tobytes()
    checker.driver.discard()
    return before, in_driver(checker, arena_after, request, count, in_c)


@pytest.mark.parametrize(
    "text",
    [
        "zgemm:3x4x5,beta=1j",
        "sdot:9",
        "idamax:9",
        "zdotc:9,interface=fortran",
        "dgemm_batch_strided:3",
    ],
)
def test_the_c_loop_makes_the_call_that_was_checked(openblas, text):
    before, after = after_calls(openblas, text, 3)
    assert before != after == after_calls(openblas, text, 3, in_c=False)[1]


@pytest.mark.parametrize("name", REPEATED.split())
def test_repeated_calls_keep_ordinary_numbers(openblas, name):
    before, after = (
        np.frombuffer(b, np.float32) for b in after_calls(openblas, f"{name}:40", 5001)
    )
    sizes = abs(after[before.view(np.int32) != after.view(np.int32)])
    assert ((sizes > 1e-20) & (sizes < 1e20)).all()


@pytest.mark.parametrize("name", ["srotg", "crotg", "drotmg"])
def test_rotation_generators_get_the_same_inputs_each_time(openblas, name):
    assert after_calls(openblas, name, 500)[1] == after_calls(openblas, name, 1)[1]


def is_free(tmp_path, how):
    descriptor = os.open(tmp_path / "blasmatrix-host.lock", os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


def test_checks_share_a_device_and_timing_does_not(tmp_path):
    with device_lock.shared("host"):
        with device_lock.exclusive("host"):
            assert not is_free(tmp_path, fcntl.LOCK_SH)
        assert is_free(tmp_path, fcntl.LOCK_SH)
        assert not is_free(tmp_path, fcntl.LOCK_EX)
    assert is_free(tmp_path, fcntl.LOCK_EX)


def test_cpu_time_counts_only_where_no_sample_kept_its_core():
    low, high = (Sample(seconds, preempted=True, stand_in=True) for seconds in (38, 53))
    spinning, long = [[Sample(60)] * 3, [low, Sample(50), high]], [[Sample(60)] * 2, [high] * 2]
    trial = Measurement("ddot:8", [], [spinning, long], [0, 0])
    assert trial.times(1) == [[50], [53, 53]]
    assert trial.pairs()[0].log == pytest.approx(np.log(60 / 50))


@pytest.mark.parametrize(
    ("seconds", "lost", "kept"), [(1e-4, 0, 0), (1e-4, 2, 2), (1e-4, 9, 3), (1e-1, 2, 0)]
)
def test_a_short_sample_that_lost_its_core_is_taken_again(seconds, lost, kept):
    samples = (Sample(n, preempted=n < lost, stand_in=n < lost) for n in range(10))
    scripted = SimpleNamespace(seconds=seconds, sample=lambda count, warm: next(samples))
    taken = timing.take_sample(SimpleNamespace(timer=scripted), TakeSample(1))
    assert taken == Sample(kept, preempted=lost > 0, stand_in=kept < lost)


def test_throttling_of_the_host_is_noticed(tmp_path):
    quota = tmp_path / "fs/cgroup/cpu.stat"
    heat = tmp_path / "devices/system/cpu/cpu3/thermal_throttle/core_throttle_count"
    for path, text in ((quota, "nr_periods 9\nnr_throttled 4\n"), (heat, "7\n")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    watch = HostWatch(tmp_path)
    quota.write_text("nr_periods 99\nnr_throttled 4\n")
    assert watch.notes() == []
    quota.write_text("nr_periods 99\nnr_throttled 5\n")
    assert "quota" in watch.notes()[0]
    heat.write_text("8\n")
    assert "temperature" in watch.notes()[0]


@pytest.mark.parametrize(
    ("reasons", "users", "notes"),
    [
        (0x01, 2, []),
        (0x24, 2, [f"the GPU was throttled by its {why}" for why in ("power cap", "temperature")]),
        (0x00, 3, ["other programs were using the GPU"]),
    ],
)
def test_throttling_of_a_gpu_is_noticed(monkeypatch, reasons, users, notes):
    answers = {
        "nvmlInit": None,
        "nvmlDeviceGetHandleByPciBusId": 1,
        "nvmlDeviceGetCurrentClocksThrottleReasons": reasons,
        "nvmlDeviceGetComputeRunningProcesses": range(users),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, lambda *_, answer=answer: answer)
    assert NvidiaWatch("0000:01:00.0", 2).notes() == notes


def test_a_gpu_that_cannot_be_asked_is_noted():
    assert "does not tell" in NvidiaWatch("ffff:ff:00.0", 2).notes()[0]


def timed(started):
    timings = [Timing("ddot:8", "ddot", 8, 1e-6)]
    return Run(Cell("openblas", "in_order", "rt", suite="perf"), timings=timings, started=started)


def test_an_unfinished_line_of_history_spoils_no_other(tmp_path):
    stored.append_history(timed("1"), tmp_path)
    path = tmp_path / stored.HISTORY
    path.write_bytes(earlier := path.read_bytes() + path.read_bytes()[:50])
    stored.append_history(timed("2"), tmp_path)
    assert path.read_bytes().startswith(earlier)
    assert [run.started for run in stored.read_runs(path)] == ["1", "2"]


def test_a_full_disk_leaves_the_history_as_it_was(tmp_path):
    stored.append_history(timed("1"), tmp_path)
    earlier, limits = (
        (tmp_path / stored.HISTORY).read_bytes(),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) + 10, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            stored.append_history(timed("2"), tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / stored.HISTORY).read_bytes() == earlier
