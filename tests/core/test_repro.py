import os
import re
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blasmatrix import backends
from blasmatrix.repro.literals import compress


def status_of(source, **environment):
    """Build the file with the command in its own heading, and run it."""
    build = re.search(r"^ \*   (cc .*)", source.read_text(), re.MULTILINE)[1]
    subprocess.run(f"{build} -Wall -Werror", shell=True, cwd=source.parent, check=True)
    return subprocess.run([source.parent / "repro"], env=os.environ | environment).returncode


@pytest.mark.parametrize(
    ("fault", "call", "smallest"),
    [
        (
            "remainder",
            "daxpy:n=2407,alpha=-3,incy=-2,x_offset=3",
            "daxpy:n=7,alpha=1,incx=1,incy=1,",
        ),
        ("gap", "daxpy:n=50,alpha=2,incx=3,incy=2", "daxpy:n=2,alpha=1,incx=1,incy=2,"),
        ("exit", "daxpy:n=41,alpha=2,threads=2", "daxpy:n=41,alpha=1,incx=1,incy=1,"),
        ("overread", "ddot:n=5,incy=3,focus=x,place=end", "ddot:n=5,incx=1,incy=1,"),
        ("float", "ddot:n=90000,data=random", "ddot:n=1001,incx=1,incy=1,"),
    ],
)
def test_the_smallest_call_fails_in_c_with_the_fault_only(
    cli, tiny, tmp_path, fault, call, smallest
):
    done = cli("repro", call, "--library", tiny, FAULT=fault)
    assert (done.returncode, f"smallest: {smallest}" in done.stdout) == (1, True), done.stdout
    (source,) = (tmp_path / "reports").glob("*.c")
    assert status_of(source, FAULT=fault) != 0
    assert status_of(source) == 0


def test_a_write_shows_in_c_even_if_the_refusal_then_ends_the_process(cli, tiny, tmp_path):
    fault = "writes first, wording"
    cli("repro", "dger:m=2,n=3,alpha=1,invalid=incx", "--library", tiny, FAULT=fault)
    (source,) = (tmp_path / "reports").glob("*.c")
    assert status_of(source, FAULT=fault) != 0
    assert status_of(source, FAULT="wording") == 0


def test_reproducers_of_sound_calls_pass(cli, tmp_path):
    calls = [
        "zher2k:uplo=L,trans=C,n=5,k=3,alpha=1+2j,beta=-1,layout=row,data=random,skew=1",
        "ctrsm:side=R,uplo=U,transa=C,diag=U,m=70,n=90,alpha=1j,interface=fortran,case=lower",
        "zdotc:n=9,incx=-2,interface=fortran",
        "icamax:n=30,data=peak,at=3,tie=20",
        "srotm:n=4,form=0",
        "drotg:a=-3e200,b=4e200",
        "crotg:a=0,b=2j",
        "drotmg:d1=2e9,d2=1e9,x1=3,y1=2",
        "dgemv:trans=T,m=3,n=4,alpha=1,beta=0,focus=a,place=far",
        "dgemv:trans=N,m=2,n=3,alpha=1,beta=1,invalid=lda",
        "dsymv:uplo=U,n=9,alpha=1,beta=1,data=nan,focus=x,at=2",
        "dgemm_batch:transa=N,transb=T,m=2,n=3,k=4,alpha=1,beta=2,groups=2,batch=2",
        "dimatcopy:trans=T,m=3,n=5,alpha=2",
    ]
    done = cli("repro", *calls)
    assert (done.returncode, done.stdout.count("passed")) == (0, len(calls)), (
        done.stdout + done.stderr
    )
    for source in (tmp_path / "reports").glob("*.c"):
        assert status_of(source) == 0, source.name


def test_a_path_cannot_end_the_heading(cli, tmp_path):
    folder = tmp_path / "odd*"
    folder.mkdir()
    (folder / "libblas.so").symlink_to(backends.create("openblas").path)
    assert cli("repro", "ddot:n=2", "--library", folder / "libblas.so").returncode == 0
    (source,) = (tmp_path / "reports").glob("*.c")
    subprocess.run(["cc", "-fsyntax-only", source], check=True)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.lists(st.tuples(st.lists(st.integers(0, 3), min_size=1), st.integers(1, 900)), max_size=6)
)
def test_runs_rebuild_the_array(pieces):
    values = np.array([v for piece, times in pieces for v in piece * times], np.float32)
    listed, runs = compress(values)
    rebuilt, source = [], iter(listed)
    for take, repeat, back in runs:
        rebuilt += [next(source) for _ in range(take)]
        for _ in range(repeat):
            rebuilt.append(rebuilt[-back])
    assert rebuilt == values.tolist()


def test_a_reproducer_names_the_settings_of_libraries_and_no_secret(cli, tmp_path):
    cli("repro", "ddot:n=2", NVIDIA_TF32_OVERRIDE="1", NVIDIA_API_KEY="sesame")
    (source,) = (path.read_text() for path in tmp_path.glob("reports/*.c"))
    assert ("NVIDIA_TF32_OVERRIDE=1" in source, "sesame" in source) == (True, False)
