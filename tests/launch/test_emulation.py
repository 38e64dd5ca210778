"""Other architectures' libraries, under QEMU."""

import struct

import numpy as np
import pytest

from blasmatrix import backends, linux
from blasmatrix.architectures import ARCHITECTURES
from blasmatrix.cases.calls import Setup
from blasmatrix.cases.draw import Draw
from blasmatrix.cases.ids import parse_id
from blasmatrix.ci import matrix
from blasmatrix.ci.build import settings_of
from blasmatrix.cli import main
from blasmatrix.emulation import qemu
from blasmatrix.engine import byte_order, marshal
from blasmatrix.engine.detect import detect
from blasmatrix.oracle import expectations
from blasmatrix.results.work import Work
from blasmatrix.routines import ROUTINES
from blasmatrix.settings import Settings


def first_findings(run):
    return {(f.routine, f.symptom): f for test in run.failures for f in test.findings}


@pytest.mark.slow
def test_faults_of_a_big_endian_library_are_found_shrunk_and_reproduced(
    needs, build, quick, reproduces
):
    needs("s390x")
    library = build(machine="s390x")
    run = quick(f"--library {library} -- -k 'exact or memory'", FAULT="remainder operand")
    found = first_findings(run)
    assert set(found) == {("cdotu", "wrong value"), ("ddot", "crash")}
    assert found["cdotu", "wrong value"].arguments["n"] == "7"
    assert found["ddot", "crash"].arguments["n"] == "5"
    assert "qemu" not in found["ddot", "crash"].message
    assert reproduces(found["cdotu", "wrong value"], "remainder")
    assert reproduces(found["ddot", "crash"], "operand")
    assert run.properties["architecture"] == "s390x"
    assert "emulated by QEMU" in run.properties["device"]


@pytest.mark.parametrize("bits", [32, 64])
def test_the_width_of_big_endian_integers_is_measured(needs, build, bits):
    needs("s390x")
    library = build(f"-DINT=__INT{bits}_TYPE__", "-O2", machine="s390x")
    assert detect(Settings(library=library)).backend.properties["integer_bits"] == str(bits)


def test_a_leak_of_mapped_pages_is_seen_through_the_emulator(needs, build, quick):
    needs("aarch64")
    library = build(machine="aarch64")
    run = quick(f"--library {library} --routines ddot -- -k leak", FAULT="mapping")
    assert set(first_findings(run)) == {("ddot", "leak")}


def test_the_cpu_chooses_the_kernels_whatever_is_set_for_this_machine(needs, monkeypatch):
    needs("aarch64")
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    target = detect(Settings(arch="aarch64", cpu="neoverse-v1"))
    assert target.backend.properties["kernel"] == "neoversev1"


def test_an_unknown_cpu_is_bad_usage(needs, shell):
    needs("aarch64")
    done = shell("blasmatrix run --arch aarch64 --cpu pentium")
    assert done.returncode == 2
    assert "-cpu help" in done.stderr


def test_without_the_set_up_the_command_for_it_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert main(["doctor", "s390x"]) == 3
    assert "no QEMU and Python for s390x: run `blasmatrix setup s390x`" in capsys.readouterr().out
    assert main(["run", "--arch", "s390x", "--out", str(tmp_path)]) == 3


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run --arch arm64", "did you mean 'aarch64'"),
        ("setup sparc", "unknown architecture"),
        ("run --backend cublas --arch s390x", "--arch is for CPU libraries"),
        ("run --arch s390x --valgrind", "valgrind cannot run under an emulator"),
        ("bench --arch s390x", "emulated timings"),
        ("bench --cpu max", "emulated timings"),
        ("bench --valgrind", "under valgrind"),
    ],
)
def test_what_cannot_be_done_is_refused(words, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2
    assert said in capsys.readouterr().err


def test_a_set_up_that_fails_leaves_nothing_that_could_pass_for_it(needs, shell, tmp_path):
    needs("apt-get")
    cache = tmp_path / "cache"
    done = shell(f"blasmatrix setup s390x --mirror file:{tmp_path}", XDG_CACHE_HOME=str(cache))
    assert done.returncode == 3
    assert "cannot read Debian's list of packages" in done.stderr
    assert list(cache.glob("blasmatrix/emulation/*/*")) == []


def test_a_folder_of_other_emulators_must_have_this_one(tmp_path, monkeypatch):
    monkeypatch.setenv("BLASMATRIX_QEMU", str(tmp_path))
    with pytest.raises(qemu.UsageError, match="without qemu-s390x"):
        qemu.find(ARCHITECTURES["s390x"])


@pytest.mark.parametrize("name", ["cgemv", "zdscal", "isamax", "sgemm_batch"])
@pytest.mark.parametrize("skew", [0, 1])
def test_swapping_turns_each_number_of_an_arena_round(name, skew):
    routine = ROUTINES[name]
    draw = Draw(routine, Setup("cblas", skew=skew), "quick", 1)
    calls = draw.calls(draw.shapes(range(1, 6), 10))
    prototype = detect(Settings()).backend.prototype(routine, "cblas")
    memory = np.zeros(1 << 22, np.uint8)
    prepared = marshal.prepare(calls, prototype, lambda _: memory)
    swapped = memory.copy()
    byte_order.swap(swapped.data, prepared.block)
    for operand in prepared.arena.operands.values():
        read_back = operand.elements(swapped).view(operand.dtype.newbyteorder())
        assert read_back.byteswap().tobytes() == operand.elements(memory).tobytes()
    for start, entries in prepared.block.tables:
        offsets = struct.unpack_from(f"<{entries}q", memory, start)
        assert struct.unpack_from(f">{entries}q", swapped, start) == offsets


def test_each_built_in_deviation_covers_its_example():
    deviations = expectations.load(backends.create("openblas").expectations(), None)
    uncovered = [d.origin for d in deviations if d.example and not d.covers(parse_id(d.example))]
    assert uncovered == []


def test_each_cpu_has_results_of_its_own():
    cpus = [f"max,sve-default-vector-length=16,sme-default-vector-length={n}" for n in (16, 64)]
    variants = {Settings(arch="aarch64", cpu=cpu).cell.variant for cpu in (None, *cpus)}
    assert len(variants) == 3
    assert max(map(len, variants)) <= 40


def test_a_cell_is_filled_only_by_a_run_on_its_own_cpu(tmp_path):
    file = tmp_path / "matrix.yaml"
    file.write_text("include: [{backend: openblas, api: rt, arch: ppc64le, cpu: power10}]")
    file.write_text(matrix.as_plan(matrix.load(file).cells))
    (planned,) = matrix.load(file).cells
    wanted = Work.stated("", planned.work())
    assert Work.stated("", settings_of(planned).work).lacks(wanted) == {}
    other = Settings(arch="ppc64le", cpu="power8")
    assert list(Work.stated("", other.work).lacks(wanted)) == ["cpu"]


@pytest.mark.parametrize(
    ("about", "model"),
    [
        ("processor\t: 0\nmodel name\t: Xeon 6\n\nmodel name\t: Other\n", "Xeon 6"),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n", "implementer 0x41 part 0xd4f"),
        ("processor\t: 0\ncpu\t\t: POWER10\n", "POWER10"),
        ("", linux.MACHINE),
    ],
)
def test_the_cpu_is_named_on_each_kind_of_machine(tmp_path, about, model):
    (tmp_path / "cpuinfo").write_text(about)
    assert linux.cpu_model(tmp_path / "cpuinfo").endswith(model)
